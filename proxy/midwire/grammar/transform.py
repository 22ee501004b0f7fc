"""What a protocol may put its stream through, part-way: compression, or a stream cipher."""

import zlib

from ..errors import FramingError

_FLUSH_MARK = b"\x00\x00\xff\xff"
_INPUT_AT_ONCE = 1024  # deflate makes at most about a megabyte of it


class Transform:
    """Serves one direction of one connection. Override `decode` and `encode`.

    They work on two streams, each with a state of its own: the one that the sender writes, and the
    one that the receiver reads. An edit, a drop or an injection makes those differ.
    """

    is_between_blocks = True
    """False while the sender has yet to finish the block that the latest bytes came from."""

    @property
    def name(self) -> str:
        return type(self).__name__

    def decode(self, data: bytes) -> bytes:
        """What the sender's next bytes stand for."""
        raise NotImplementedError

    def encode(self, data: bytes) -> bytes:
        """The receiver's next bytes. Nothing may be held back."""
        raise NotImplementedError

    def portion(self, waiting: bytearray) -> int:
        """How many of the `waiting` bytes to `decode` next. A later switch may claim the rest."""
        return len(waiting)

    def finish(self) -> bytes:
        """The receiver's last bytes, when the stream ends."""
        return b""


class Zlib(Transform):
    """One zlib stream, flushed after each write. `wbits=-15` is raw deflate, and 31 is gzip."""

    def __init__(self, wbits: int = zlib.MAX_WBITS) -> None:
        self._decompressor = zlib.decompressobj(wbits)
        self._compressor = zlib.compressobj(wbits=wbits)
        self._latest = b""
        """The last few bytes that were decoded, as a flush mark may come in pieces."""

    def portion(self, waiting: bytearray) -> int:
        mark = (self._latest + waiting[:_INPUT_AT_ONCE]).find(_FLUSH_MARK)
        return _INPUT_AT_ONCE if mark < 0 else mark + len(_FLUSH_MARK) - len(self._latest)

    def decode(self, data: bytes) -> bytes:
        if self._decompressor.unused_data or self._decompressor.eof:
            raise FramingError("bytes follow the end of its stream")
        latest = self._latest + data
        self.is_between_blocks = latest.endswith(_FLUSH_MARK)
        self._latest = latest[1 - len(_FLUSH_MARK) :]
        return self._decompressor.decompress(data)

    def encode(self, data: bytes) -> bytes:
        return self._compressor.compress(data) + self._compressor.flush(zlib.Z_SYNC_FLUSH)

    def finish(self) -> bytes:
        return self._compressor.flush() if self._decompressor.eof else b""
