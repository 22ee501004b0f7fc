"""The bytes that end a line or a field."""

import re
from collections.abc import Sequence

from ..errors import DecodeError, EncodeError, UsageError
from .format import Truncated


class Terminator:
    """Any of `endings`, of which new values get the first."""

    def __init__(self, endings: Sequence[bytes]) -> None:
        if not endings or not all(isinstance(ending, bytes) and ending for ending in endings):
            raise UsageError(r'a terminator is one or more bytes, as b"\r\n"')
        self.endings = tuple(endings)
        self._search = re.compile(b"|".join(map(re.escape, endings))).search

    def split(self, data: bytes) -> tuple[bytes, bytes]:
        """The body of `data`, and the ending that closes it. Raises DecodeError."""
        found = self._search(data)
        if found is None:
            raise Truncated(f"does not end in {self.endings[0]!r}", "end", len(data))
        if found.end() < len(data):
            raise DecodeError("bytes follow the end of the message", "end", found.end())
        return data[: found.start()], found[0]

    def end_of(self, data: bytes | bytearray, start: int, end: int) -> int:
        """Where the first ending after `start` stops. Raises Truncated."""
        found = self._search(data, start, end)
        if found is None:
            raise Truncated(f"does not end in {self.endings[0]!r}", offset=end - start)
        return found.end()

    def is_in(self, body: bytes) -> bool:
        return self._search(body) is not None

    def refuse_inside(self, body: bytes) -> None:
        """Raises EncodeError if `body` would end too early."""
        if found := self._search(body):
            what = "a line feed" if found[0].endswith(b"\n") else repr(found[0])
            raise EncodeError(f"it cannot hold {what}, which would end it")
