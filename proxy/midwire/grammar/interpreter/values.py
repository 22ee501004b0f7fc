"""Between Construct's values and plain ones."""

import copy
import dataclasses
import datetime
import enum
import importlib
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from typing import Any, TypeVar

from construct import Container, LazyContainer

from ...fields.paths import ABSENT, same
from ...fields.shapes import Bytes
from ..internals import BOOKKEEPING, is_lazy_value

T = TypeVar("T")
_SCALARS = (bool, int, float, str, bytes)
_SEQUENCES = (list, tuple, set, frozenset)
_PLAIN = frozenset([*_SCALARS, type(None)])
_RAW_COPY_KEYS = frozenset(["data", "value", "offset1", "offset2", "length"])


def plain(native: Any) -> Any:
    """Dicts, lists and scalars. Another object, such as an address or a date, becomes its text."""
    if type(native) in _PLAIN:
        return native
    if isinstance(native, enum.Enum):
        return native.value if isinstance(native, enum.Flag) else native.name
    if isinstance(native, str):
        return str(native)
    if is_lazy_value(native):
        return plain(native())
    if isinstance(native, LazyContainer):
        native = {key: native[key] for key in native}
    elif _is_raw_copy(native):
        native = {"value": native["value"]}  # its `data` would be stale after an edit
    elif dataclasses.is_dataclass(native):
        native = {field.name: getattr(native, field.name) for field in dataclasses.fields(native)}
    elif hasattr(native, "_asdict"):
        native = native._asdict()
    elif _is_numpy_array(native):
        return plain(native.tolist())
    elif _is_bare_object(native):
        native = {key: item for key, item in vars(native).items() if not key.startswith("_")}
    if isinstance(native, dict):
        items = dict.items(native)
        return {plain(key): plain(item) for key, item in items if key not in BOOKKEEPING}
    if isinstance(native, _SEQUENCES):
        return [plain(item) for item in native]
    if isinstance(native, bytes | bytearray):
        return bytes(native)
    return next((kind(native) for kind in (int, float) if isinstance(native, kind)), str(native))


def _is_raw_copy(native: Any) -> bool:
    return type(native) is Container and dict.keys(native) == _RAW_COPY_KEYS


def _is_numpy_array(native: Any) -> bool:
    return type(native).__name__ == "ndarray"


def _is_bare_object(native: Any) -> bool:
    """Whether it is of a class of the user's own, which has attributes and no text."""
    is_builtin = isinstance(native, (*_SCALARS, *_SEQUENCES, dict, bytearray))
    has_text = any("__str__" in vars(kind) for kind in type(native).__mro__[:-1])
    return hasattr(native, "__dict__") and not (is_builtin or has_text)


def native_like(value: Any, model: Any = None) -> Any:
    """The reverse of `plain`, for a place that has held `model`."""
    if is_lazy_value(model):
        model = model()
    kind: Any = type(model)
    if value is ABSENT or value is None:
        return None
    if isinstance(model, enum.Enum):
        return kind[value] if isinstance(value, str) else kind(value)
    if isinstance(value, dict):
        return _record_like(value, model)
    if isinstance(value, list):
        return _sequence_like(value, model)
    return _text_like(value, model) if isinstance(value, str) else value


def try_native(use: Callable[[Any], T], value: Any, model: Any) -> T:
    """`use` the native value. The old one may mislead, as a place can hold several types."""
    try:
        return use(native_like(value, model))
    except Exception:
        if not isinstance(model, bytes | dict | list):
            raise
    return use(native_like(value))


def _record_like(value: dict[Any, Any], model: Any) -> Any:
    if dataclasses.is_dataclass(model) or hasattr(model, "_asdict"):
        kind: Any = type(model)
        return kind(**{key: native_like(value[key], getattr(model, key)) for key in value})
    if _is_bare_object(model):
        twin = copy.copy(model)
        vars(twin).update(dict.items(native_like(value, vars(model))))
        return twin
    if _is_raw_copy(model) and same(value, plain(model)):
        return model
    known = model if isinstance(model, dict) else {}
    record = {key: native_like(item, dict.get(known, key)) for key, item in value.items()}
    return record if type(model) is dict else Container(record)


def _sequence_like(value: list[Any], model: Any) -> Any:
    if _is_numpy_array(model):
        return importlib.import_module("numpy").array(value, model.dtype)
    models = list(model) if isinstance(model, _SEQUENCES) else []
    endless = chain(models, repeat(models[0] if models else None))
    kind = type(model) if isinstance(model, tuple | set | frozenset) else list
    return kind(map(native_like, value, endless))


def _text_like(text: str, model: Any) -> Any:
    kind: Any = type(model)
    if isinstance(model, bytes):
        return Bytes().read(text)
    if model is None or isinstance(model, (*_SCALARS, dict, list)):
        return text
    if str(model) == text:
        return model
    if isinstance(model, datetime.date | datetime.time):
        return kind.fromisoformat(text)
    if hasattr(kind, "fromdatetime"):  # an Arrow, from `Timestamp`
        return kind.fromdatetime(datetime.datetime.fromisoformat(text))
    return kind(text)


def view(value: Any) -> Any:
    """A plain value, for a grammar's functions to look at. Only what they look at is converted."""
    if type(value) is dict:
        return _RecordView(value)
    if type(value) is list:
        return _ListView(value)
    return None if value is ABSENT else value


class _RecordView(dict[Any, Any]):
    """Passes for a `Container`."""

    def __getitem__(self, key: Any) -> Any:
        item = self[key] = view(super().__getitem__(key))
        return item

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, item: Any) -> None:
        self[name] = item

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def values(self) -> Any:
        return [self[key] for key in self]

    def items(self) -> Any:
        return [(key, self[key]) for key in self]


class _ListView(list[Any]):
    def __getitem__(self, index: Any) -> Any:
        item = self[index] = view(super().__getitem__(index))
        return item

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))


class TracedInt(int):
    """A number that remembers being `scale * field + offset`, for the field known by `key`.

    Passing one through `this.length - 4`, or through a lambda, shows which field a size comes from
    and how to get back to it.
    """

    key: Any
    scale: int
    offset: int

    def __new__(cls, value: int, key: Any, scale: int = 1, offset: int = 0) -> "TracedInt":
        slot = super().__new__(cls, value)
        slot.key, slot.scale, slot.offset = key, scale, offset
        return slot

    def __add__(self, other: int) -> Any:
        if not isinstance(other, int):
            return NotImplemented
        if isinstance(other, TracedInt):  # nothing says which of the two should give way
            return int(self) + int(other)
        return TracedInt(int(self) + other, self.key, self.scale, self.offset + other)

    def __sub__(self, other: int) -> Any:
        return self + -other

    def __mul__(self, other: int) -> Any:
        if type(other) is not int or not other:
            return int(self) * (int(other) if isinstance(other, TracedInt) else other)
        return TracedInt(int(self) * other, self.key, self.scale * other, self.offset * other)

    def __lshift__(self, other: int) -> Any:
        return self * (1 << other)

    __radd__ = __add__
    __rmul__ = __mul__
