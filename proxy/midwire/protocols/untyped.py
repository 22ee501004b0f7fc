"""What `lines` and `websocket` share: objects that are named by one of their keys, and text."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from midwire import (
    Connection,
    DecodeError,
    EncodeError,
    FieldPath,
    Fields,
    Pipeline,
    shapes,
    value_at,
)
from midwire.grammar import Codec, Grammar, MessageType, Protocol, Side, Span, exact_json
from midwire.grammar.secret_keys import KeyedSecrets

USUAL_NAME_KEYS = ("type", "event", "command", "cmd", "action", "method", "op", "kind")
NAMELESS = "object"
LONGEST_NAME = 64

_JSON_LEAD = b"\xef\xbb\xbf \t\r\n"


@dataclass(frozen=True, eq=False)
class Notation:
    """A way to write objects, and how a message in it ends and travels."""

    decode: Callable[[bytes], Any]
    encode: Callable[[Any, bytes | None, bool], bytes]
    spans: Callable[[bytes], list[Span]]
    repeats_a_key: Callable[[bytes], bool]
    kind: str
    ending: bytes = b""


def json_notation(kind: str, ending: bytes = b"") -> Notation:
    return Notation(
        exact_json.decode,
        exact_json.encode,
        exact_json.spans,
        exact_json.repeats_a_key,
        kind,
        ending,
    )


def starts_like_json_object(data: bytes) -> bool:
    return data.lstrip(_JSON_LEAD)[:1] == b"{"


class _ObjectGrammar(Grammar):
    has_verbatim_text = True

    def __init__(self, notation: Notation, key: FieldPath, label: str | int) -> None:
        super().__init__()
        self._notation, self._key, self._label = notation, key, label

    def decode(self, data: bytes) -> Fields:
        fields = self._notation.decode(data)
        if type(fields) is not dict:
            raise DecodeError("not an object")
        return fields

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        if original is None and self._key:
            fields = _labelled(fields, self._key, self._label)
        data, ending = self._notation.encode(fields, original, force), self._notation.ending
        return data if data.endswith(ending[-1:]) else data + ending

    def spans(self, data: bytes) -> list[Span]:
        return self._notation.spans(data)


def _labelled(fields: Any, key: FieldPath, label: str | int) -> Any:
    """A new message says its name, unless its fields do already."""
    if not isinstance(fields, dict):
        return fields
    if len(key) == 1:
        return fields if key[0] in fields else {key[0]: label, **fields}
    return {**fields, key[0]: _labelled(fields.get(key[0], {}), key[1:], label)}


class ObjectType(KeyedSecrets):
    """Objects that have `label` at `key`; with no key, those that nothing names."""

    def __init__(self, notation: Notation, key: FieldPath, label: str | int) -> None:
        super().__init__(str(label), _ObjectGrammar(notation, key, label), kind=notation.kind)
        self.notation, self.key, self.label = notation, key, label

    def summarize(self, fields: Fields) -> str:
        return " ".join([f"{key}={value!r}" for key, value in fields.items()])

    def conceal_shadowed(self, data: bytes) -> bytes:
        return self.conceal_bytes(data) if self.notation.repeats_a_key(data) else data


_object_type = lru_cache(maxsize=1024)(ObjectType)  # a peer chooses the names


class TextGrammar(Grammar):
    """One field, `text`. A subclass says how it lies in a message."""

    has_verbatim_text = True
    shape = shapes.Record({"text": shapes.Text()})

    def text_of(self, fields: Fields, force: bool) -> bytes:
        text = fields.get("text", "" if force else None)
        if not force and not (isinstance(text, str) and len(fields) == 1):
            raise EncodeError("this message has one field, text, which takes a string")
        if isinstance(text, bytes):
            return text
        try:
            return str(text).encode(errors="surrogateescape")
        except UnicodeEncodeError:
            if not force:
                raise EncodeError("text cannot hold half of a surrogate pair") from None
            return str(text).encode(errors="surrogatepass")


class TextType(KeyedSecrets):
    def __init__(self, grammar: TextGrammar) -> None:
        super().__init__("text", grammar, kind="text", doc="Text that is not a JSON object.")

    def notes(self, fields: Fields) -> list[str]:
        text = fields.get("text")
        if isinstance(text, str) and text.startswith('{"'):
            try:
                exact_json.decode(text.encode(errors="surrogateescape"))
            except DecodeError as error:
                return [f"not JSON, {error}"]
        return []


class NamingCodec(Codec):
    """Names objects, and writes new ones as their sender, or else its peer, last wrote its own."""

    def __init__(self, connection: Connection, usual: Notation) -> None:
        super().__init__(connection)
        chosen = connection.pipeline.options.name_key
        self._keys = USUAL_NAME_KEYS if chosen is None else (chosen,)
        self._nested_key = tuple(chosen.split(".")) if chosen and "." in chosen else ()
        self._first = _object_type(usual, self._nested_key or self._keys[:1], "")
        self._latest: dict[Side, ObjectType] = {}

    def object_type(self, notation: Notation, data: bytes, sender: Side) -> ObjectType | None:
        """The type of `data`, if it is an object in `notation`."""
        try:
            fields = notation.decode(data)
        except exact_json.PastLimit:
            return _object_type(notation, (), NAMELESS)  # to be flagged, with the limit as reason
        except DecodeError:
            return None
        self.decoded = fields
        for key in self._keys:
            if key in fields and _is_name(label := fields[key]):
                found = self._latest[sender] = _object_type(notation, (key,), label)
                return found
        if self._nested_key and _is_name(label := value_at(fields, self._nested_key)):
            found = self._latest[sender] = _object_type(notation, self._nested_key, label)
            return found
        found = _object_type(notation, (), NAMELESS)
        if not self._latest.get(sender, found).key:
            self._latest[sender] = found
        return found

    def model(self, sender: Side) -> ObjectType:
        return self._latest.get(sender) or next(iter(self._latest.values()), self._first)

    def new_object_type(self, name: str, sender: Side, notation: Notation) -> ObjectType:
        if name == NAMELESS:
            return _object_type(notation, (), name)
        model = self.model(sender)
        is_number = type(model.label) is int and name.removeprefix("-").isdecimal()
        return _object_type(
            notation, model.key or self._first.key, int(name) if is_number else name
        )


def _is_name(label: Any) -> bool:
    if type(label) is str:
        return 0 < len(label) <= LONGEST_NAME and label.isprintable()
    return type(label) is int and abs(label) < 1 << 64


class UntypedProtocol(Protocol):
    """Any name is a message, and only a connection knows how its peers write one."""

    open = True

    def type_named(self, name: str, sender: Side) -> MessageType:
        return Pipeline(self).new_connection().codec.type_named(name, sender)
