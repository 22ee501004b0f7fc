"""Telling the content of an HTTP body from its chunks' framing, which may split a secret."""

import re

from .http import is_chunked, is_compressed

_CHUNK_SIZE = re.compile(rb"\s*([0-9a-fA-F]{1,15})")
_LONGEST_SIZE_LINE = 256


class HttpBody:
    """The body that follows `head`. Its reads are given once each, in order."""

    def __init__(self, head: bytes = b"") -> None:
        self.is_compressed = is_compressed(head)
        self._is_chunked = is_chunked(head)
        self._left_in_chunk = 0
        self._size_line = b""

    def content_of(self, data: bytes) -> list[slice]:
        """Where the content lies in the next read. Trailers and malformed chunks count as such."""
        places: list[slice] = []
        position = 0
        while position < len(data):
            if not self._is_chunked:
                return [*places, slice(position, len(data))]
            if self._left_in_chunk:
                end = min(position + self._left_in_chunk, len(data))
                places.append(slice(position, end))
                self._left_in_chunk -= end - position
                position = end
            else:
                position = self._read_size(data, position)
        return places

    def _read_size(self, data: bytes, position: int) -> int:
        """Returns where it has read to."""
        end = data.find(b"\n", position) + 1 or len(data)
        line = self._size_line + data[position:end]
        size = _CHUNK_SIZE.match(line)
        if len(line) > _LONGEST_SIZE_LINE or (line.strip() and not size):
            self._is_chunked = False
            return position
        self._size_line = b"" if line.endswith(b"\n") else line
        if size and not self._size_line:
            self._left_in_chunk = int(size[1], 16)
            self._is_chunked = self._left_in_chunk > 0
        return end
