"""Reading WebSocket's `permessage-deflate` (RFC 7692), whatever parameters were negotiated.

The widest window, kept from message to message, reads them all. The extension in `websockets`
would do, but it gives empty messages once a sender has ended one with a final block (7.2.3.4).
"""

import zlib

from ..errors import TooLarge

_END_OF_MESSAGE = b"\x00\x00\xff\xff"  # the sender leaves it out
_WINDOW = 1 << 15
_MOST_FINAL_BLOCKS = 64  # in one frame; each costs a copy of the rest


class Inflater:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._window = b""
        self._stream = zlib.decompressobj(-zlib.MAX_WBITS)

    def inflate(self, data: bytes, *, is_last: bool) -> bytes:
        """One frame's share of a compressed message. Raises ValueError or TooLarge."""
        try:
            return self._inflate(data + _END_OF_MESSAGE if is_last else data)
        except zlib.error:
            raise ValueError("decompression failed") from None

    def _inflate(self, data: bytes) -> bytes:
        inflated = b""
        for _ in range(_MOST_FINAL_BLOCKS):
            if data == _END_OF_MESSAGE and self._stream.eof:
                return inflated
            if self._stream.eof:  # a new stream begins, which may refer to the old one's text
                self._stream = zlib.decompressobj(-zlib.MAX_WBITS, self._window)
            piece = self._stream.decompress(data, self._limit + 1 - len(inflated))
            inflated += piece
            if len(inflated) > self._limit:
                raise TooLarge(self._limit)
            self._window = (self._window + piece[-_WINDOW:])[-_WINDOW:]
            data = self._stream.unused_data
            if not data:
                return inflated
        raise ValueError("too many final blocks")
