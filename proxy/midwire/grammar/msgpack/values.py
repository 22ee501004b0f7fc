"""The msgpack values that Python has no type for."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any, Self

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)
_FRACTION = re.compile(r"[.,](\d+)")


class Ext:
    """A value of an extension type. Not a dataclass, which msgspec would write as a map."""

    def __init__(self, code: int, data: bytes | memoryview) -> None:
        self.code, self.data = code, bytes(data)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ext) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.data)

    def __repr__(self) -> str:
        return f"Ext({self.code}, {self.data!r})"


class Timestamp(str):
    """A time as text, `2038-01-19T03:14:07.999999999Z`, since a datetime has no nanoseconds.

    Outside the years 1 to 9999 it is `@SECONDS.NANOSECONDS`. With no zone, a time is in UTC.
    """

    seconds: int
    nanoseconds: int

    def __new__(cls, text: str) -> Self:
        """Raises ValueError."""
        fraction = _FRACTION.search(text)
        whole = _FRACTION.sub("", text, count=1)
        if whole.startswith("@"):
            seconds = int(whole[1:])
        else:
            moment = datetime.fromisoformat(whole)
            seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _SECOND
        return cls.at(seconds, int(fraction[1][:9].ljust(9, "0")) if fraction else 0)

    @classmethod
    def at(cls, seconds: int, nanoseconds: int = 0) -> Self:
        """So long after the start of 1970."""
        if not (-(1 << 63) <= seconds < 1 << 63 and 0 <= nanoseconds < 10**9):
            raise ValueError("the time is out of range")
        fraction = f".{nanoseconds:09}".removesuffix("000").removesuffix("000").removesuffix(".000")
        try:
            moment = _EPOCH + seconds * _SECOND
            text = f"{moment.replace(tzinfo=None).isoformat()}{fraction}Z"
        except OverflowError:
            text = f"@{seconds}{fraction}"
        timestamp = super().__new__(cls, text)
        timestamp.seconds, timestamp.nanoseconds = seconds, nanoseconds
        return timestamp

    def to_datetime(self) -> datetime:
        return _EPOCH + timedelta(seconds=self.seconds, microseconds=self.nanoseconds // 1000)

    def __repr__(self) -> str:
        return str(self)


class DistinctKey:
    """A map's key that Python would merge with another: `true` or `1.0` beside `1`."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DistinctKey) and repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash(repr(self.value))

    def __repr__(self) -> str:
        return repr(self.value).lower() if isinstance(self.value, bool) else repr(self.value)


def dict_keys(keys: list[Any]) -> list[Any]:
    """The keys of one map, such that a dict merges only those that are truly repeated."""
    keys = list(map(_hashable, keys))
    spellings: dict[Any, set[str]] = {}
    for key in keys:
        spellings.setdefault(key, set()).add(repr(key))
    return [DistinctKey(key) if _would_merge(key, spellings[key]) else key for key in keys]


def _would_merge(key: Any, spellings: set[str]) -> bool:
    if type(key) in (int, str):
        return False
    return len(spellings) > 1 or key != key  # NaN could never be found again


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, list) else key
