"""Where the messages in a byte stream end."""

from ..errors import UsageError


class Framing:
    """Where messages end. This one takes the bytes as they come."""

    def measure(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        """The size of the message at `start`; if it is not all there, the least it can be.

        `buffer[:searched]` was offered before and held no whole message, so a scan may go on from
        there. Raises FramingError if the stream is past understanding.
        """
        return len(buffer) - start

    def for_stream(self) -> "Framing":
        """The framing of one new stream. One that keeps state gives a fresh object."""
        return self

    def awaited(self, lacking: int) -> str:
        """What a message waits for, in words, when it is at least `lacking` bytes short."""
        return f"at least {lacking:,} more byte{'s' * (lacking != 1)}"


class Delimiter(Framing):
    """Each message ends in `terminator`, or in one of the `longer` endings that end in it.

    `Delimiter(b"\\n", b"\\r\\n")` takes both kinds of line. The grammar sees neither.
    """

    def __init__(self, terminator: bytes, *longer: bytes) -> None:
        self.terminator, self.endings = terminator, (terminator, *longer)
        if not all(isinstance(ending, bytes) and ending for ending in self.endings):
            raise UsageError(r'Delimiter takes one or more bytes, as Delimiter(b"\r\n")')
        if not all(ending.endswith(terminator) for ending in longer):
            raise UsageError(r'the shortest ending comes first, as in Delimiter(b"\n", b"\r\n")')
        self._size = len(terminator)

    def measure(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        end = buffer.find(self.terminator, max(0, searched - self._size) if searched else start)
        return end + self._size - start if end >= 0 else len(buffer) + 1 - start

    def awaited(self, lacking: int) -> str:
        return f"the terminator {repr(self.terminator).removeprefix('b')}"
