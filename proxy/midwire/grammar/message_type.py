"""One kind of message: its name, its grammar, and how it is shown."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

from ..fields.paths import Fields, format_path
from ..fields.shapes import Record, Shape
from .base import Grammar, Undecodable

Side = Literal["client", "server"]
SIDES: tuple[Side, Side] = ("client", "server")
OTHER_SIDE: dict[Side, Side] = {"client": "server", "server": "client"}

MAX_PARTS = 20_000
"""In one batch."""

HIDDEN = "<hidden>"
"""What a redacted message has in place of a secret, whatever the field's type."""
_NO_VALUE = (None, HIDDEN)


class MessageType:
    """A named grammar. Subclass it to summarize or unbatch in a way of your own."""

    is_batch = False
    """Whether the message only wraps others: see `split` and `join`."""

    is_carrier = False
    """Whether other messages may travel among its fields: see `Codec.carried`."""

    def __init__(
        self,
        name: str,
        grammar: Grammar,
        *,
        sender: Side | None = None,
        doc: str = "",
        kind: str = "binary",
    ) -> None:
        self.name = name
        self.grammar = grammar
        self.senders: tuple[Side, ...] = (sender,) if sender else SIDES
        self.doc = doc
        self.kind = kind
        """How a new message of this type travels over WebSocket: `binary` or `text`."""

    @property
    def shape(self) -> Shape:
        return self.grammar.shape

    @property
    def has_own_summary(self) -> bool:
        """Whether `summarize` does more than list the fields, and so needs all of them."""
        return type(self).summarize is not MessageType.summarize

    def summarize(self, fields: Fields) -> str:
        """The fields on one line, for a person."""
        shows, words = self._shows, []
        for key in fields:
            words.append(f"{key}={shows.get(key, repr)(fields[key])}")
        return " ".join(words)

    def notes(self, fields: Fields) -> list[str]:
        """What is out of range among the outermost fields. `shape.problems` looks deeper."""
        notes = []
        for name, shape in self._plain_fields:
            if name in fields and not shape.fits(fields[name]) and fields[name] not in _NO_VALUE:
                notes.append(f"{format_path((name,))} should be {shape.describe()}")
        return notes

    def split(self, data: bytes) -> list[bytes]:
        """The messages inside a batch, nested ones flattened. Raises DecodeError."""
        raise NotImplementedError

    def join(self, original: bytes, parts: list[bytes | None]) -> bytes:
        """The batch `original` with its messages replaced; None leaves one out, but never all."""
        raise NotImplementedError

    @cached_property
    def _shows(self) -> dict[str, Callable[[Any], str]]:
        fields = self.shape.fields if isinstance(self.shape, Record) else {}
        return {name: shape.show for name, shape in fields.items()}

    @cached_property
    def _plain_fields(self) -> list[tuple[str, Shape]]:
        fields = self.shape.fields if isinstance(self.shape, Record) else {}
        return [
            (name, shape)
            for name, shape in fields.items()
            if shape.is_constrained and not (shape.secret or shape.always_fits)
        ]


class Partial(MessageType):
    """The start of a message whose stream ended. Nothing tells what it holds."""

    def __init__(self, size: int, likely: MessageType) -> None:
        super().__init__("partial", Undecodable("the stream ended inside a message", offset=size))
        self.likely = likely
        """What it would have been."""
