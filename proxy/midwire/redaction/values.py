"""Hiding the secrets among decoded values, at any depth and whatever carried them.

Nothing is changed in place, and a branch with no secret is returned as the same object, so finding
what changed costs no more than the change.
"""

from collections.abc import Iterator
from itertools import islice
from operator import is_
from typing import Any, AnyStr

import msgspec

from ..errors import DecodeError, EncodeError
from ..fields.shapes import ANYTHING, Choice, Shape
from .blanks import mask
from .declarations import Declarations
from .http import conceal_url
from .known import MOST, KnownSecrets
from .names import can_be_secret, is_hidden_field, is_secret_name, is_vague_name, labels_next_item
from .text import without

MOST_BLANKS = 1000
"""A secret list or record with more entries than this becomes one null, if it has no shape."""
MOST_LAYERS = 8
"""How deep encoded messages are followed into one another."""

_NAME_KEYS = ("name", "key", "Name", "Key", "header", "field")
_VALUE_KEYS = ("value", "val", "values", "Value")
_LONGEST_HEADER = 8  # before the msgpack in a field of bytes
_LONG_LIST = 100
_STRINGS = (str, bytes)
_pack = msgspec.msgpack.Encoder(enc_hook=repr).encode


class Concealer:
    """Hides the secrets of one message, which is called `name`, and adds them to `known`."""

    def __init__(self, declared: Declarations, known: KnownSecrets, name: str = "") -> None:
        self._declared, self._known, self._name = declared, known, name
        self._scanner = declared.scanner
        self._layers = 0

    def conceal(self, value: Any, shape: Shape = ANYTHING) -> Any:
        """`value` without what its shape or a label marks as secret."""
        if shape is not ANYTHING:
            if shape.secret or shape.resolve(value).secret:
                return self.blank(value, shape)
            shape = shape.resolve(value)
            if shape.derived or isinstance(shape, Choice):
                return value
        if isinstance(value, dict):
            return self._record(value, shape)
        if isinstance(value, list):
            return self._list(value, shape.child(0) or ANYTHING)
        if isinstance(value, _STRINGS) and value != self._name:
            return self.conceal_text(value)  # type: ignore[type-var]
        return value

    def conceal_text(self, value: AnyStr) -> AnyStr:
        """Text or bytes, with stars over the secrets inside. The size stays."""
        data = value.encode("ascii", "replace") if isinstance(value, str) else value
        if not self._scanner.has_sign(data):
            return value
        if isinstance(value, bytes) and (packed := self._conceal_packed(value)):
            return packed
        return without(value, self._scanner.find(data), self._known)

    def blank(self, value: Any, shape: Shape, key: str = "", is_vague: bool = False) -> Any:
        """A blank for a secret of any type. Lengths inside it are left to be built afresh."""
        shape = shape.resolve(value)
        if shape.derived:
            return value
        if not isinstance(value, dict | list):
            self._known.add(value, f"{self._name}.{key}", is_vague=is_vague or is_vague_name(key))
            return mask(value, shape)
        if shape is ANYTHING and len(value) > MOST_BLANKS:
            for item in islice(value.values() if isinstance(value, dict) else value, MOST):
                if type(item) is not int:  # so many numbers are ids or counts
                    self.blank(item, shape, key, is_vague=True)
            return None
        if isinstance(value, list):
            return [self.blank(item, shape.child(0) or ANYTHING, key, is_vague) for item in value]
        blanks: dict[Any, Any] = {}
        for name, item in value.items():
            inner = shape.child(name) or ANYTHING
            if self._is_secret_name(name):
                blanks[name] = self.blank(item, inner, _text(name))
            else:
                shown = _free_key(mask(name), blanks) if _looks_random(name, 16) else name
                # Ordinary words may stand beside a secret, unless `--secret` chose them all.
                blanks[shown] = self.blank(item, inner, key, is_vague=bool(key))
        return blanks

    def _record(self, record: dict[Any, Any], shape: Shape) -> dict[Any, Any]:
        label = _text(next((record[key] for key in _NAME_KEYS if key in record), ""))
        fields = {}
        for key, item in record.items():
            inner = shape.child(key) or ANYTHING
            name = label if key in _VALUE_KEYS and _is_key(label) else _text(key)
            if inner.secret or self._is_secret(name, item, inner, record):
                fields[key] = self.blank(item, inner, name)
            elif key == "endpoint" and isinstance(item, str) and self._declared.has_endpoints:
                url = item.encode(errors="replace")
                fields[key] = item if conceal_url(url) == url else mask(item)
            elif key == "data" and isinstance(item, list) and record.get("type") == "Buffer":
                fields[key] = self._node_buffer(item)
            elif key == "args" and isinstance(item, list) and self._declared.protocol.is_engine_io:
                fields[key] = self._event_args(item, inner.child(0) or ANYTHING)
            else:
                fields[key] = self.conceal(item, inner)
        return record if all(map(is_, fields.values(), record.values())) else fields

    def _event_args(self, args: list[Any], shape: Shape) -> list[Any]:
        """On the wire they follow the event's name, which may label one: `["password", "..."]`."""
        event = [self._name, *args]
        concealed = self._list(event, shape)
        return args if concealed is event else concealed[1:]

    def _is_secret(self, name: str, item: Any, shape: Shape, record: dict[Any, Any]) -> bool:
        if name in self._declared.secret_in and isinstance(item, str):
            labels = self._declared.secret_in[name]
            return any(type(each) is str and each in labels for each in record.values())
        if shape is not ANYTHING and not shape.admits(item):  # decoding is lenient
            shape = ANYTHING
        return is_hidden_field(name, shape, self._declared.keys) and can_be_secret(name, item)

    def _is_secret_name(self, key: Any) -> bool:
        return is_secret_name(_text(key), self._declared.keys)

    def _list(self, items: list[Any], shape: Shape) -> list[Any]:
        may_skip = len(items) > _LONG_LIST and not self._declared.has_secret(shape)
        concealed = items.copy()
        for index in self._suspect_indices(items) if may_skip else range(len(items)):
            item = items[index]
            if index and self._is_labelled(items, index):
                concealed[index] = self.blank(item, shape, _text(items[index - 1]).upper())
            else:
                concealed[index] = self.conceal(item, shape)
        return items if all(map(is_, concealed, items)) else concealed

    def _suspect_indices(self, items: list[Any]) -> Iterator[int]:
        """Quick searches spare most of a long list the walk, though numbers spell `pw` at times."""
        has_sign = self._scanner.has_sign
        for start in range(0, len(items), _LONG_LIST):
            end = min(start + _LONG_LIST, len(items))
            if has_sign(spelled(items[max(0, start - 1) : end])):  # an item may label the next
                for index in range(start, end):
                    if type(items[index]) is not dict or has_sign(spelled(items[index])):
                        yield index

    def _is_labelled(self, items: list[Any], index: int) -> bool:
        """Whether it is the second of a pair, or follows a header's name, an option or `AUTH`."""
        item = items[index]
        if not isinstance(item[0] if isinstance(item, list) and item else item, _STRINGS):
            return False
        if index <= 2 and _text(items[0]).upper() == "AUTH" and len(items) <= 3:
            return True
        label = _text(items[index - 1])
        is_label = len(items) == 2 or labels_next_item(label)
        return is_label and self._is_secret_name(label) and _is_key(label)

    def _node_buffer(self, numbers: list[Any]) -> list[Any] | None:
        """Node.js writes bytes as `{"type": "Buffer", "data": [1, 2]}`."""
        data = bytes(each for each in numbers if type(each) is int and 0 <= each < 256)
        if self._known.overwrite(self.conceal_text(data)) != data:
            return None
        return self._list(numbers, ANYTHING)

    def _conceal_packed(self, data: bytes) -> bytes | None:
        """Bytes that are msgpack, perhaps behind a short header, are searched as values."""
        from ..grammar import msgpack  # loaded only when used

        if self._layers == MOST_LAYERS:
            return b"*" * len(data)
        for start, first in enumerate(data[:_LONGEST_HEADER]):
            if first in msgpack.MAP_HEADERS or first in msgpack.ARRAY_HEADERS:
                self._layers += 1
                try:
                    return data[:start] + self._conceal_msgpack(data[start:])
                except (DecodeError, EncodeError):
                    continue
                finally:
                    self._layers -= 1
        return None

    def _conceal_msgpack(self, data: bytes) -> bytes:
        from ..grammar import msgpack

        value = msgpack.decode(data)
        concealed = self.conceal(value)
        packed = data if concealed is value else msgpack.encode(concealed, data, True)
        if len(packed) != len(data):  # a length that nobody declared may count these bytes
            packed = self._known.overwrite(data)
        elif self._scanner.count_signs(data) <= self._scanner.count_signs(spelled(value)):
            return packed  # no repeated key has kept a value from being decoded
        return without(packed, self._scanner.find(packed), self._known)


def without_repeats(value: Any, shape: Shape, known: KnownSecrets, name: str) -> Any:
    """`value` without the known secrets. The message's `name`, its tags and its lengths stay."""
    if shape is not ANYTHING:
        shape = shape.resolve(value)
        if shape.derived or isinstance(shape, Choice):
            return value
    if isinstance(value, dict):
        fields: dict[Any, Any] = {}
        for key, item in value.items():
            inner = shape.child(key) or ANYTHING
            if inner is ANYTHING and _looks_random(key, 8) and known.overwrite(key) != key:
                key = _free_key(known.overwrite(key), fields)
            fields[key] = without_repeats(item, inner, known, name)
        is_same = fields.keys() == value.keys() and all(map(is_, fields.values(), value.values()))
        return value if is_same else fields
    if isinstance(value, list):
        if len(value) > _LONG_LIST and not known.may_occur_in(spelled(value)):
            return value
        items = [without_repeats(item, shape.child(0) or ANYTHING, known, name) for item in value]
        return value if all(map(is_, items, value)) else items
    if isinstance(value, _STRINGS):
        return value if value == name else known.overwrite(value)  # type: ignore[type-var]
    if type(value) is int and known.holds_number(value) and str(value) != name:
        return mask(value, shape)
    return value


def spelled(value: Any) -> bytes:
    """All the keys, text and numbers in `value` as one string, for one quick search."""
    try:
        return _pack(value)
    except (ValueError, TypeError, OverflowError):  # half a character, or too wide a number
        return repr(value).encode(errors="replace")


def _text(key: Any) -> str:
    if isinstance(key, bytes):
        return key.decode("latin-1")
    return key if isinstance(key, str) else ""


def _is_key(text: str) -> bool:
    return len(text) <= 64 and text.replace("-", "").replace("_", "").replace(".", "").isalnum()


def _looks_random(key: Any, shortest: int) -> bool:
    """A map may have tokens as its keys. Other keys are the structure of a message, and stay."""
    if not isinstance(key, str) or len(key) < shortest:
        return False
    return any(map(str.isdigit, key)) or len(key) >= 2 * shortest


def _free_key(blank: str, taken: dict[Any, Any]) -> str:
    return f"{blank}{len(taken)}" if blank in taken else blank
