"""Conversations in files: midwire's own captures, and pcap, HAR and replay files."""

from typing import TYPE_CHECKING

from ..deferred import exported_later
from .files import secrets_path
from .items import MaskedEvent, missing_secrets
from .line import Transport
from .reading import Capture, open_capture

if TYPE_CHECKING:
    from .recorder import Recorder
    from .writing import write_capture
else:
    __getattr__ = exported_later(__name__, {"Recorder": ".recorder", "write_capture": ".writing"})

__all__ = [
    "Capture",
    "MaskedEvent",
    "Recorder",
    "Transport",
    "missing_secrets",
    "open_capture",
    "secrets_path",
    "write_capture",
]
