"""Between Construct's values and plain ones."""

import copy
import dataclasses
import datetime
import enum
from typing import Any

from construct import Container, ListContainer

from ...fields.paths import ABSENT

_SCALARS = (bool, int, float, str, bytes)
_PLAIN = frozenset([*_SCALARS, type(None)])
_BOOKKEEPING = frozenset(["_io", "_flagsenum"])


def plain(native: Any) -> Any:
    """Dicts, lists and scalars. Another object, such as an address or a date, becomes its text."""
    if type(native) in _PLAIN:
        return native
    if isinstance(native, enum.Enum):
        return native.value if isinstance(native, enum.Flag) else native.name
    if isinstance(native, str):
        return str(native)
    if dataclasses.is_dataclass(native):
        native = {field.name: getattr(native, field.name) for field in dataclasses.fields(native)}
    elif hasattr(native, "_asdict"):
        native = native._asdict()
    elif _is_bare_object(native):
        native = {key: item for key, item in vars(native).items() if not key.startswith("_")}
    if isinstance(native, dict):
        items = dict.items(native)
        return {plain(key): plain(item) for key, item in items if key not in _BOOKKEEPING}
    if isinstance(native, list | tuple | set | frozenset):
        return [plain(item) for item in native]
    if isinstance(native, bytes | bytearray):
        return bytes(native)
    return next((kind(native) for kind in (int, float) if isinstance(native, kind)), str(native))


def _is_bare_object(native: Any) -> bool:
    """Whether it is of a class of the user's own, which has attributes and no text."""
    is_builtin = isinstance(native, (*_SCALARS, dict, list, tuple, set, frozenset, bytearray))
    has_text = any("__str__" in vars(kind) for kind in type(native).__mro__[:-1])
    return hasattr(native, "__dict__") and not (is_builtin or has_text)


def native_like(value: Any, model: Any = None) -> Any:
    """The reverse of `plain`, for a place that has held `model`."""
    kind: Any = type(model)
    if value is ABSENT:
        return None
    if isinstance(model, enum.Enum):
        return kind[value] if isinstance(value, str) else kind(value)
    if isinstance(value, dict):
        if dataclasses.is_dataclass(model) or hasattr(model, "_asdict"):
            return kind(**{key: native_like(value[key], getattr(model, key)) for key in value})
        if _is_bare_object(model):
            twin = copy.copy(model)
            vars(twin).update(native_like(value, vars(model)))
            return twin
        known = model if isinstance(model, dict) else {}
        return Container({key: native_like(item, known.get(key)) for key, item in value.items()})
    if isinstance(value, list):
        is_sequence = isinstance(model, list | tuple | set | frozenset)
        first = next(iter(model), None) if is_sequence else None
        return (kind if is_sequence else ListContainer)(native_like(item, first) for item in value)
    if model is None or isinstance(model, (*_SCALARS, dict, list)) or not isinstance(value, str):
        return value
    is_moment = isinstance(model, datetime.date | datetime.time)
    return kind.fromisoformat(value) if is_moment else kind(value)


class Slot(int):
    """A number that remembers being `scale * field + offset`, for the field known by `key`.

    Passing one through `this.length - 4`, or through a lambda, shows which field a size comes from
    and how to get back to it.
    """

    key: Any
    scale: int
    offset: int

    def __new__(cls, value: int, key: Any, scale: int = 1, offset: int = 0) -> "Slot":
        slot = super().__new__(cls, value)
        slot.key, slot.scale, slot.offset = key, scale, offset
        return slot

    def __add__(self, other: int) -> Any:
        if not isinstance(other, int):
            return NotImplemented
        if isinstance(other, Slot):  # nothing says which of the two should give way
            return int(self) + int(other)
        return Slot(int(self) + other, self.key, self.scale, self.offset + other)

    def __sub__(self, other: int) -> Any:
        return self + -other

    def __mul__(self, other: int) -> Any:
        if type(other) is not int or not other:
            return int(self) * (int(other) if isinstance(other, Slot) else other)
        return Slot(int(self) * other, self.key, self.scale * other, self.offset * other)

    def __lshift__(self, other: int) -> Any:
        return self * (1 << other)

    __radd__ = __add__
    __rmul__ = __mul__
