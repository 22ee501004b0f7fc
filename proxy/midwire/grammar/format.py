"""Text and serialised values as Construct fields.

A `Format` reads a value, edits it exactly and tells where its parts lie, all by itself. So it can
be a whole message or a field of a `Struct`, in midwire or under Construct's own `parse`.
"""

from collections.abc import Callable
from typing import IO, Any

from construct import ConstructError, Container, ListContainer

from ..errors import DecodeError, EncodeError
from ..fields.paths import Fields
from .base import Grammar
from .internals import BOOKKEEPING


class Truncated(DecodeError):
    """The bytes end inside the value, so more of them may yet complete it."""


class Format(Grammar):
    """Its value may be of any type. Offsets in errors and spans count from the value's start."""

    is_text = False
    """Whether a message of this format travels in a text frame over WebSocket."""
    is_open_ended = True
    """Whether only the end of the bytes tells where the value ends. If not, override `read`."""
    is_map = False
    """Whether all that decodes is a dict."""
    as_text: "Format | None" = None
    """Its other form, for a WebSocket text frame."""
    first_bytes = b""
    """If given, a value begins with one of these bytes."""

    def decode(self, data: bytes) -> Any:
        """The value that fills `data`. Raises DecodeError."""
        raise NotImplementedError

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        raise NotImplementedError

    def read(self, data: bytes | bytearray, start: int, end: int, more: bool) -> tuple[Any, int]:
        """The value at `start` and where it ends, by `end` at the latest. Raises DecodeError.

        With `more`, bytes may yet follow `end`, and Truncated asks for them.
        """
        return self.decode(bytes(data[start:end])), end

    def picker(self, *keys: str) -> Callable[[bytes], Fields]:
        """A function that gives just these entries of a map, as cheaply as this format can.

        It raises DecodeError, but need not notice a fault in the other entries.
        """

        def pick(data: bytes) -> Fields:
            value = self.decode(data)
            return {key: value[key] for key in keys if key in value} if type(value) is dict else {}

        return pick

    def __mul__(self, doc: Any) -> Any:
        """`format * "doc"`, as for any construct. This only gives the operator a type."""
        return super().__mul__(doc)

    def _parse(self, stream: IO[bytes], context: Any, path: str) -> Any:
        start, data = stream.tell(), stream.read()
        try:
            value, size = self.read(data, 0, len(data), False)
        except DecodeError as error:
            raise ConstructError(str(error), path) from None
        stream.seek(start + size)
        return as_containers(value)

    def _build(self, value: Any, stream: IO[bytes], context: Any, path: str) -> Any:
        try:
            stream.write(self.encode(_without_containers(value)))
        except EncodeError as error:
            raise ConstructError(str(error), path) from None
        return value


def as_containers(value: Any) -> Any:
    """`value` as Construct would give it, with keys that are attributes too."""
    if type(value) is dict:
        return Container({key: as_containers(item) for key, item in value.items()})
    if type(value) is list:
        return ListContainer(map(as_containers, value))
    return value


def _without_containers(value: Any) -> Any:
    if isinstance(value, dict):
        items = dict.items(value)
        return {key: _without_containers(item) for key, item in items if key not in BOOKKEEPING}
    if isinstance(value, list):
        return [_without_containers(item) for item in value]
    return value
