"""TetriNET. `messages.py` is its specification."""

from .messages import NEWGAME, protocol

__all__ = ["NEWGAME", "protocol"]
