"""midwire from Python. Like the command line, this stands above the engine and its plugins."""

from midwire.capture import Capture, open_capture, write_capture

from .blocking import BlockingProxy, start_proxy
from .campaigns import async_fuzz, fuzz
from .live import AsyncProxy, open_proxy
from .replays import async_replay, replay

__all__ = [
    "AsyncProxy",
    "BlockingProxy",
    "Capture",
    "async_fuzz",
    "async_replay",
    "fuzz",
    "open_capture",
    "open_proxy",
    "replay",
    "start_proxy",
    "write_capture",
]
