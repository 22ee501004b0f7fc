"""What a protocol's grammar says of its secrets, worked out once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from ..fields.shapes import Record, Shape
from ..grammar import MessageType, Partial, Protocol
from ..grammar.text import Words
from .names import is_hidden_field, is_secret_name
from .text import Scanner

UNKNOWN = "unknown"
_PIECES = {("data", "data"), ("binary", "data"), ("text", "text")}


@dataclass(frozen=True, slots=True)
class Traits:
    """Where the messages of one type may hold a secret."""

    is_piece: bool
    """It is cut off, or is only its one field, as a read of `raw` and a line of text are."""
    needs_no_label: bool
    """It may hold one, though nothing in it labels one."""
    may_label_in_fields: bool
    """Its fields may have a label that its bytes do not show."""
    may_repeat_in_fields: bool
    """The same, for a known secret."""


class Declarations:
    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        self.keys = frozenset(protocol.secret_keys)
        self.has_secret = lru_cache(maxsize=1024)(self._has_secret)
        """Whether any field of a shape is hidden."""
        self.traits_of = lru_cache(maxsize=1024)(self._traits_of)
        holders = [type for type in protocol.types if self.has_secret(type.shape)]
        binary = [type for type in holders if not isinstance(type.grammar, Words)]
        self.senders = {sender for type in binary for sender in type.senders}
        """The sides that send a binary message with a secret field."""
        self.has_endpoints = any("endpoint" in dict(_fields(type.shape)) for type in protocol.types)
        """Whether it sends its clients elsewhere, by a URL that may hold a token."""

        self.secret_in: dict[str, set[str]] = {"id": {"session"}}
        """For a key with an ordinary name, the messages in which it is secret all the same.

        One message may carry another as a plain record, where no shape tells what that is.
        """
        for type in holders if protocol.open else []:
            for name, shape in getattr(type.shape, "fields", {}).items():
                if shape.secret and not is_secret_name(name, self.keys):
                    self.secret_in.setdefault(name, set()).add(type.name)

        signs = sorted(name for names in self.secret_in.values() for name in names)
        if self.has_endpoints:
            signs.append("endpoint")
        self.scanner = Scanner(self.keys, signs)

    def _traits_of(self, type: MessageType) -> Traits:
        grammar, layout = type.grammar, (type.name, *getattr(type.shape, "fields", ()))
        may_label_in_fields = not grammar.has_verbatim_text
        if grammar.own_words is not None:
            words = " ".join(grammar.own_words)
            may_label_in_fields = self.scanner.has_sign(words.encode(errors="replace"))
        return Traits(
            is_piece=isinstance(type, Partial) or layout in _PIECES,
            needs_no_label=type.name == UNKNOWN or self.has_secret(type.shape),
            may_label_in_fields=may_label_in_fields,
            may_repeat_in_fields=may_label_in_fields or not grammar.has_verbatim_text,
        )

    def _has_secret(self, shape: Shape) -> bool:
        return shape.holds_secret() or any(
            is_hidden_field(name, field, self.keys) for name, field in _fields(shape)
        )


def _fields(shape: Shape) -> Iterator[tuple[str, Shape]]:
    """Every named field, at any depth."""
    if isinstance(shape, Record):
        yield from shape.fields.items()
    for child in shape.children():
        yield from _fields(child)
