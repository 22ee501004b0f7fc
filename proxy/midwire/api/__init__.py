"""midwire from Python. Like the command line, this stands above the engine and its plugins."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .live import AsyncProxy, open_proxy

if TYPE_CHECKING:
    from midwire.capture import Capture, open_capture, write_capture

    from .blocking import BlockingProxy, start_proxy
    from .campaigns import async_fuzz, fuzz
    from .replays import async_replay, replay
else:

    def __getattr__(name: str) -> Any:
        """`midwire run` starts here, and should not pay for the rest."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)


_HOMES = {
    **dict.fromkeys(["BlockingProxy", "start_proxy"], ".blocking"),
    **dict.fromkeys(["Capture", "open_capture", "write_capture"], "..capture"),
    **dict.fromkeys(["async_replay", "replay"], ".replays"),
    **dict.fromkeys(["async_fuzz", "fuzz"], ".campaigns"),
}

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
