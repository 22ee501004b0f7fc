"""midwire from Python. Like the command line, this stands above the engine and its plugins."""

from typing import TYPE_CHECKING, Any

from midwire.capture import Capture, open_capture, write_capture

from .blocking import BlockingProxy, start_proxy
from .live import AsyncProxy, open_proxy
from .replays import async_replay, replay

if TYPE_CHECKING:
    from .campaigns import async_fuzz, fuzz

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


def __getattr__(name: str) -> Any:
    if name not in ("async_fuzz", "fuzz"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import campaigns  # a proxy starts sooner without the fuzzer

    return getattr(campaigns, name)
