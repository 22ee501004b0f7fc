"""A man-in-the-middle proxy that decodes, logs, overrides and fuzzes protocol messages.

The public API is what this module, and any below it, lists in `__all__`.
"""

from typing import TYPE_CHECKING

from . import shapes
from .address import Address
from .connection import Connection
from .deferred import exported_later
from .errors import DecodeError, EncodeError, FramingError, UsageError, suggest
from .grammar import Protocol, Side
from .http_secrets import conceal_url
from .installed import assemble, load_protocol, load_recorded_protocol, protocol_names
from .message import Change, Event, Item, Message
from .options import FileName, Options
from .outlet import Outlet
from .paths import ABSENT, FieldPath, Fields, differences, format_path, replaced, value_at, walk
from .pipeline import Pipeline, sole_exception
from .plugin import Handler, Plugin, on
from .secrets import HIDDEN
from .selector import Selector
from .selector_syntax import Filter, Key
from .watch import Watch

if TYPE_CHECKING:
    from .outbox import Delivery
    from .proxy import Proxy
else:
    __getattr__ = exported_later(__name__, {"Delivery": ".outbox", "Proxy": ".proxy"})

__all__ = [
    "ABSENT",
    "HIDDEN",
    "Address",
    "Change",
    "Connection",
    "DecodeError",
    "Delivery",
    "EncodeError",
    "Event",
    "FieldPath",
    "Fields",
    "FileName",
    "Filter",
    "FramingError",
    "Handler",
    "Item",
    "Key",
    "Message",
    "Options",
    "Outlet",
    "Pipeline",
    "Plugin",
    "Protocol",
    "Proxy",
    "Selector",
    "Side",
    "UsageError",
    "Watch",
    "assemble",
    "conceal_url",
    "differences",
    "format_path",
    "load_protocol",
    "load_recorded_protocol",
    "on",
    "protocol_names",
    "replaced",
    "shapes",
    "sole_exception",
    "suggest",
    "value_at",
    "walk",
]
