"""Conversations in files: midwire's own captures, and pcap, HAR and replay files."""

from ..pipeline.connection import Transport
from .deserializer import ContextEvent, MaskedEvent, missing_secrets
from .files import secrets_path
from .reading import Capture, as_capture, open_capture
from .recorder import Recorder
from .writing import write_capture

__all__ = [
    "Capture",
    "ContextEvent",
    "MaskedEvent",
    "Recorder",
    "Transport",
    "as_capture",
    "missing_secrets",
    "open_capture",
    "secrets_path",
    "write_capture",
]
