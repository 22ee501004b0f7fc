"""HAR files with WebSocket messages, in the `_webSocketMessages` that Chromium began."""

from .reader import read
from .writer import write

__all__ = ["read", "write"]
