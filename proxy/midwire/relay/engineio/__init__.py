"""Relaying Socket.IO, where a session is more than one connection's messages.

An event and its attachments are several packets, which nothing may come between (`sequencer.py`).
While a session polls, its packets travel in the bodies of many HTTP exchanges (`session.py`).
"""

from .pipe import EngineIoPipe

__all__ = ["EngineIoPipe"]
