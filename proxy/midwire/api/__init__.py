"""midwire from Python. Like the command line, this stands above the engine and its plugins."""

from typing import TYPE_CHECKING

from ..deferred import exported_later

if TYPE_CHECKING:
    from midwire.capture import Capture, open_capture, write_capture

    from .blocking import BlockingProxy, start_proxy
    from .campaigns import async_fuzz, fuzz
    from .live import AsyncProxy, open_proxy
    from .replays import async_replay, replay
else:  # each job pays only for its own imports
    _HOMES = {
        **dict.fromkeys(["AsyncProxy", "open_proxy"], ".live"),
        **dict.fromkeys(["BlockingProxy", "start_proxy"], ".blocking"),
        **dict.fromkeys(["Capture", "open_capture", "write_capture"], "..capture"),
        **dict.fromkeys(["async_replay", "replay"], ".replays"),
        **dict.fromkeys(["async_fuzz", "fuzz"], ".campaigns"),
    }
    __getattr__ = exported_later(__name__, _HOMES)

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
