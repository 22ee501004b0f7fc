"""pcap and pcapng: container, then headers, then conversations."""

from collections.abc import Iterator

from ..formats import Source
from ..line import Line
from .container import frames
from .conversations import Conversations
from .segments import segments
from .writer import write

__all__ = ["read", "write"]


def read(source: Source) -> Iterator[Line]:
    return Conversations(source).lines(segments(frames(source), source))
