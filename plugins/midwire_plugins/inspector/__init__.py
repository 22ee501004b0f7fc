"""The inspector: a page on loopback that shows, holds and edits messages."""

from .plugin import Inspector

__all__ = ["Inspector"]
