"""What a protocol's grammar says of its secrets, worked out once."""

from collections.abc import Iterator
from functools import lru_cache

from ..fields.shapes import Record, Shape
from ..grammar import MessageType, Protocol
from ..grammar.text import Words
from .names import is_hidden_field, is_secret_name
from .text import Scanner

UNKNOWN = "unknown"
_PIECES = {("data", "data"), ("binary", "data"), ("text", "text")}


class Declarations:
    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        self.keys = frozenset(protocol.secret_keys)
        self.has_secret = lru_cache(maxsize=1024)(self._has_secret)
        """Whether any field of a shape is hidden."""
        self.needs_no_label = lru_cache(maxsize=1024)(self._needs_no_label)
        self.may_label_in_fields = lru_cache(maxsize=1024)(self._may_label_in_fields)
        self.is_piece = lru_cache(maxsize=1024)(_is_piece)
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

    def _needs_no_label(self, type: MessageType) -> bool:
        """Whether a message of this type may hold a secret, though nothing in it labels one."""
        return type.name == UNKNOWN or self.has_secret(type.shape)

    def _may_label_in_fields(self, type: MessageType) -> bool:
        """Whether the fields of such a message may have a label that its bytes do not show."""
        if type.grammar.own_words is None:
            return not type.grammar.has_verbatim_text
        return self.scanner.has_sign(" ".join(type.grammar.own_words).encode(errors="replace"))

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


def _is_piece(type: MessageType) -> bool:
    """Whether it is only its one field, as a read of `raw` and a line of text are."""
    return (type.name, *getattr(type.shape, "fields", ())) in _PIECES
