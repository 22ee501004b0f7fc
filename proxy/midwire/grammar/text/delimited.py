"""A field and the terminator after it."""

from typing import Any

from ..base import Span
from ..compose import as_grammar
from ..format import Format
from ..terminator import Terminator


class Delimited(Format):
    """`Delimited(Decimal(), b"\\r\\n")`. With several endings, any will do, and an edit keeps it.

    Unlike Construct's `NullTerminated`, it finds a terminator of two bytes at an odd offset.
    """

    is_open_ended = False

    def __init__(self, field: Any, *endings: bytes) -> None:
        super().__init__()
        self._inner, self._terminator = as_grammar(field), Terminator(endings)
        self.shape = self._inner.shape
        self.has_verbatim_text = self._inner.has_verbatim_text
        self.is_text = isinstance(self._inner, Format) and self._inner.is_text

    def decode(self, data: bytes) -> Any:
        return self._inner.decode(self._terminator.split(data)[0])

    def read(self, data: bytes | bytearray, start: int, end: int, more: bool) -> tuple[Any, int]:
        return super().read(data, start, self._terminator.end_of(data, start, end), more)

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        ending = self._terminator.endings[0]
        if original is not None:
            original, ending = self._terminator.split(original)
        body = self._inner.encode(fields, original, force)
        if not force:
            self._terminator.refuse_inside(body)
        return body + ending

    def spans(self, data: bytes) -> list[Span]:
        endings = filter(data.endswith, self._terminator.endings)
        return self._inner.spans(data.removesuffix(max(endings, key=len, default=b"")))
