"""pcap and pcapng: the container, links, IP, segments, and then conversations."""

from collections.abc import Iterator

from ..line import Line
from ..source import Source
from .container import frames
from .conversations import Conversations
from .segments import segments
from .writer import write

__all__ = ["read", "write"]


def read(source: Source) -> Iterator[Line]:
    return Conversations(source).lines(segments(frames(source), source))
