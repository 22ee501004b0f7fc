"""The places where a schema shows a value otherwise than it is stored.

Most schemas have none, and then decoding never looks at them. Those that there are, an `Enum`'s
names and strings that hold another encoding, are lenient: what does not fit stays as stored.
"""

import base64
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...errors import DecodeError, EncodeError
from ...fields.paths import ABSENT, FieldPath, same
from ..base import Grammar
from .patch import sources_of


class Inner(NamedTuple):
    """The value at `path` holds `data`, which `grammar` reads."""

    path: FieldPath
    grammar: Grammar
    data: bytes


class Conversion:
    def shown(self, stored: Any) -> Any:
        """The value that users see. It is `stored` itself if this does not apply."""
        raise NotImplementedError

    def stored(self, value: Any, was: Any, before: Any, force: bool) -> Any:
        """What to store for `value`, where `before` was stored and shown as `was`, or ABSENT."""
        raise NotImplementedError

    def inner(self, stored: Any, path: FieldPath) -> Iterator[Inner]:
        return iter(())


class EnumNames(Conversion):
    """An `Enum` or a `Mapping`."""

    def __init__(self, codes: Mapping[Any, Any]) -> None:
        self._codes = codes
        self._names = {(type(code), code): name for name, code in codes.items()}

    def shown(self, stored: Any) -> Any:
        if isinstance(stored, dict | list):
            return stored
        return self._names.get((type(stored), stored), stored)

    def stored(self, value: Any, was: Any, before: Any, force: bool) -> Any:
        if same(value, was):
            return before
        return value if isinstance(value, dict | list) else self._codes.get(value, value)


class Nested(Conversion):
    """A string or a bin that holds another encoding. In a string, a binary one is in base64."""

    def __init__(self, grammar: Grammar, *, is_text: bool, has_bin: bool) -> None:
        self._grammar, self._is_text, self._has_bin = grammar, is_text, has_bin

    def shown(self, stored: Any) -> Any:
        data = self._bytes_in(stored)
        try:
            return stored if data is None else self._grammar.decode(data)
        except DecodeError:
            return stored

    def stored(self, value: Any, was: Any, before: Any, force: bool) -> Any:
        if same(value, was):
            return before
        did_decode = not same(was, before)
        holds_a_string = did_decode and isinstance(was, str | bytes)
        looks_stored = type(value) is type(before) or not self._grammar.shape.admits(value)
        if isinstance(value, str | bytes) and looks_stored and not holds_a_string:
            return value
        if value is None and not did_decode:
            return None
        original = self._bytes_in(before) if did_decode else None
        try:
            if original is None:
                data = self._grammar.encode(value, None, force)
            else:
                data = self._grammar.edit(value, was, original, force)
        except EncodeError:
            if force:
                return value
            raise
        is_bin = self._has_bin and not self._is_text
        if isinstance(before, bytes) or (is_bin and not isinstance(before, str)):
            return data
        if self._is_text:
            return data.decode(errors="surrogateescape")
        return base64.b64encode(data).decode()

    def inner(self, stored: Any, path: FieldPath) -> Iterator[Inner]:
        if (data := self._bytes_in(stored)) is not None:
            yield Inner(path, self._grammar, data)

    def _bytes_in(self, stored: Any) -> bytes | None:
        if not isinstance(stored, str):
            return stored if isinstance(stored, bytes) else None
        try:
            if self._is_text:
                return stored.encode(errors="surrogateescape")
            return base64.b64decode(stored, validate=True)
        except ValueError:
            return None


class InRecord(Conversion):
    def __init__(self, fields: Mapping[str, Conversion]) -> None:
        self._fields = fields

    def shown(self, stored: Any) -> Any:
        if not isinstance(stored, dict):
            return stored
        return stored | {key: each.shown(stored[key]) for key, each in self._present(stored)}

    def stored(self, value: Any, was: Any, before: Any, force: bool) -> Any:
        if not isinstance(value, dict):
            return value
        if not (isinstance(was, dict) and isinstance(before, dict)):
            was = before = {}
        result = dict(value)
        for key, each in self._present(value):
            old = was.get(key, ABSENT), before.get(key, ABSENT)
            result[key] = each.stored(value[key], *old, force)
        return result

    def inner(self, stored: Any, path: FieldPath) -> Iterator[Inner]:
        if isinstance(stored, dict):
            for key, each in self._present(stored):
                yield from each.inner(stored[key], (*path, key))

    def _present(self, record: dict[Any, Any]) -> list[tuple[str, Conversion]]:
        return [(key, each) for key, each in self._fields.items() if key in record]


class InList(Conversion):
    def __init__(self, item: Conversion) -> None:
        self._item = item

    def shown(self, stored: Any) -> Any:
        return list(map(self._item.shown, stored)) if isinstance(stored, list) else stored

    def stored(self, value: Any, was: Any, before: Any, force: bool) -> Any:
        if not isinstance(value, list):
            return value
        if not (isinstance(was, list) and isinstance(before, list)):
            was = before = []
        items = []
        for item, source in zip(value, sources_of(was, value), strict=True):
            old: tuple[Any, Any] = (
                (ABSENT, ABSENT) if source is None else (was[source], before[source])
            )
            items.append(self._item.stored(item, *old, force))
        return items

    def inner(self, stored: Any, path: FieldPath) -> Iterator[Inner]:
        if isinstance(stored, list):
            for index, item in enumerate(stored):
                yield from self._item.inner(item, (*path, index))


class InTaggedRecord(Conversion):
    """Records that a `Switch` tells apart by their field `key`, which `tag` may convert."""

    def __init__(
        self, key: str, tag: Conversion | None, cases: Mapping[Any, Conversion], default: Conversion
    ) -> None:
        self._key, self._tag, self._cases, self._default = key, tag, cases, default

    def shown(self, stored: Any) -> Any:
        return self._case(stored).shown(stored)

    def stored(self, value: Any, was: Any, before: Any, force: bool) -> Any:
        case = self._case(value)
        if case is not self._case(before) and isinstance(value, dict) and isinstance(was, dict):
            # The tag was edited. What was left alone stays as it is stored.
            kept = {key: before[key] for key in was if same(was[key], value.get(key, ABSENT))}
            edited = {key: item for key, item in value.items() if key not in kept}
            return value | case.stored(edited, ABSENT, ABSENT, force) | kept
        return case.stored(value, was, before, force)

    def inner(self, stored: Any, path: FieldPath) -> Iterator[Inner]:
        return self._case(stored).inner(stored, path)

    def _case(self, record: Any) -> Conversion:
        tag = record.get(self._key) if isinstance(record, dict) else None
        if isinstance(tag, dict | list):
            return self._default
        return self._cases.get(self._tag.shown(tag) if self._tag else tag, self._default)


class FirstThatApplies(Conversion):
    """Those of a `Select`."""

    def __init__(self, options: Sequence[Conversion]) -> None:
        self._options = options

    def shown(self, stored: Any) -> Any:
        return self._chosen(stored).shown(stored)

    def stored(self, value: Any, was: Any, before: Any, force: bool) -> Any:
        return self._chosen(before).stored(value, was, before, force)

    def inner(self, stored: Any, path: FieldPath) -> Iterator[Inner]:
        return self._chosen(stored).inner(stored, path)

    def _chosen(self, stored: Any) -> Conversion:
        applying = (each for each in self._options if not same(each.shown(stored), stored))
        return next(applying, self._options[0])
