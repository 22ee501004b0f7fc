"""A man-in-the-middle proxy that decodes, logs, overrides and fuzzes protocol messages.

The public API is what this module, and any below it, lists in `__all__`.
"""

from .address import Address
from .errors import DecodeError, EncodeError, FramingError, UsageError, explain, suggest
from .fields import shapes
from .fields.paths import (
    ABSENT,
    FieldPath,
    Fields,
    differences,
    format_path,
    replaced,
    replaced_all,
    value_at,
    walk,
)
from .grammar import Protocol, Side
from .loading.installed import (
    assemble,
    framing_advisor,
    load_protocol,
    load_recorded_protocol,
    protocol_names,
    with_options,
)
from .loading.watch import Watch
from .options import PROTOCOL_OPTIONS, FileName, Options
from .pipeline.connection import Connection
from .pipeline.message import Change, Delivery, Event, GiveWay, Item, Message, Repeat
from .pipeline.pipeline import Pipeline, sole_exception
from .pipeline.plugin import Handler, Plugin, on
from .redaction import HIDDEN, conceal_url
from .relay.proxy import Proxy
from .selectors.implied import create_field, implied_places
from .selectors.matching import Selector
from .selectors.syntax import Filter, Key, Search
from .system.log_writer import LogWriter

__all__ = [
    "ABSENT",
    "HIDDEN",
    "PROTOCOL_OPTIONS",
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
    "GiveWay",
    "Handler",
    "Item",
    "Key",
    "LogWriter",
    "Message",
    "Options",
    "Pipeline",
    "Plugin",
    "Protocol",
    "Proxy",
    "Repeat",
    "Search",
    "Selector",
    "Side",
    "UsageError",
    "Watch",
    "assemble",
    "conceal_url",
    "create_field",
    "differences",
    "explain",
    "format_path",
    "framing_advisor",
    "implied_places",
    "load_protocol",
    "load_recorded_protocol",
    "on",
    "protocol_names",
    "replaced",
    "replaced_all",
    "shapes",
    "sole_exception",
    "suggest",
    "value_at",
    "walk",
    "with_options",
]
