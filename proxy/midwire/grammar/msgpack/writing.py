"""Values to msgpack, spelled as in the original wherever they are the same."""

import contextlib
import math
import struct
from collections import defaultdict
from datetime import datetime
from typing import Any

import msgpack
import msgspec

from ...errors import DecodeError, EncodeError
from ..serialized.patch import Patch, patch_between
from .headers import ValueHeader, read_header, write_header
from .reading import children, decode
from .values import DistinctKey, Ext, Timestamp, dict_keys

_Raw = bytes | memoryview


def _substitute(value: Any) -> Any:
    """What msgspec is to write for a value of one of our own classes."""
    if isinstance(value, Ext):
        return msgspec.msgpack.Ext(value.code, value.data)
    if isinstance(value, Timestamp):
        data = msgpack.Timestamp(value.seconds, value.nanoseconds).to_bytes()
        return msgspec.msgpack.Ext(-1, data)
    if isinstance(value, DistinctKey):
        return value.value
    raise TypeError


_encode = msgspec.msgpack.Encoder(enc_hook=_substitute).encode
_encode_ordinary = msgspec.msgpack.Encoder().encode
_REFUSALS = (TypeError, ValueError, OverflowError, msgspec.EncodeError)


def encode(value: Any, original: bytes | None = None, force: bool = False) -> bytes:
    """With `force`, an integer beyond 64 bits goes as a float. Raises EncodeError."""
    if original is not None:
        with contextlib.suppress(DecodeError):
            return edit(value, decode(original), original, force)
    try:
        return _MsgPackWriter(force).plain(value)
    except RecursionError:
        raise EncodeError("the value is nested too deeply to write") from None


def edit(value: Any, was: Any, original: bytes, force: bool = False) -> bytes:
    """`encode`, for a caller that has already decoded `original` into `was`."""
    writer = _MsgPackWriter(force)
    try:
        # Nearly every peer writes the shortest forms, and then there is no spelling to keep.
        if _is_shortest_spelling(original, was):
            return writer.plain(value)
        return bytes(writer.rewrite(original, patch_between(was, value)))
    except RecursionError:
        raise EncodeError("the value is nested too deeply to write") from None


def _is_shortest_spelling(data: bytes, value: Any) -> bool:
    """False too if it holds a timestamp, which must stay one when it is edited as text."""
    try:
        return _encode_ordinary(value) == data
    except _REFUSALS:
        return False


class _MsgPackWriter:
    def __init__(self, force: bool) -> None:
        self._force = force
        self._known_keys: dict[bytes, dict[Any, list[int]]] = {}

    def plain(self, value: Any) -> bytes:
        """The shortest spelling."""
        try:
            return _encode(value)
        except _REFUSALS:
            return self._unusual(value)

    def rewrite(self, raw: _Raw, patch: Patch | None) -> _Raw:
        """The value that was spelled `raw`, after `patch`."""
        if patch is None:
            return raw
        header = read_header(raw, 0)
        if patch.inside is None:
            return self._replace(bytes(raw), header, patch.new)
        raws = children(raw)
        if patch.sources is None:
            parts = self._entries(raws, patch.new, patch.inside)
        else:
            parts = [
                self.plain(item) if old is None else self.rewrite(raws[old], patch.inside.get(old))
                for item, old in zip(patch.new, patch.sources, strict=True)
            ]
        return write_header(header.kind, len(parts), header.width) + b"".join(parts)

    def _entries(
        self, raws: list[memoryview], new: dict[Any, Any], patches: dict[Any, Patch]
    ) -> list[_Raw]:
        """Peers differ on whether the first or the last of a repeated key counts.

        So an edit goes to both, and any between them are left out.
        """
        keys, values = raws[::2], raws[1::2]
        spelled = b"".join(keys)
        if spelled not in self._known_keys:  # the records of a list mostly have the same
            self._known_keys[spelled] = _places_of_keys(len(keys), spelled)
        places = self._known_keys[spelled]
        entries: list[tuple[int, bytes]] = []
        for key, value in new.items():
            if key not in places:
                entries.append((len(keys), self.plain(key) + self.plain(value)))
            elif key in patches:
                first, last = places[key][0], places[key][-1]
                edited = self.rewrite(values[last], patches[key])
                entries += [(each, bytes(keys[each]) + edited) for each in sorted({first, last})]
            else:
                entries += [(each, bytes(keys[each]) + values[each]) for each in places[key]]
        if list(new) == list(places):
            entries.sort(key=lambda entry: entry[0])
        return [entry for _, entry in entries]

    def _replace(self, raw: bytes, header: ValueHeader, value: Any) -> bytes:
        """A timestamp stays one when it is given as text."""
        is_timestamp = header.kind == "ext" and raw[header.body - 1] == 0xFF
        if is_timestamp and isinstance(value, str | datetime):
            try:
                value = Timestamp(str(value))
            except ValueError:
                if not self._force:
                    raise EncodeError("a timestamp is written as 2038-01-19T03:14:07.5Z") from None
            if value == decode(raw):
                return raw
        return _as_wide(value, self.plain(value), raw, header)

    def _part(self, value: Any) -> bytes:
        return self._unusual(value) if isinstance(value, dict | list) else self.plain(value)

    def _unusual(self, value: Any) -> bytes:
        """What msgspec refuses. To ask it again at each level would take quadratic time."""
        if isinstance(value, dict):
            entries = [self._part(key) + self._part(item) for key, item in value.items()]
            return write_header("map", len(value)) + b"".join(entries)
        if isinstance(value, list | tuple):
            return write_header("array", len(value)) + b"".join(map(self._part, value))
        if isinstance(value, str):
            try:
                text = value.encode(errors="surrogateescape")
            except UnicodeError:
                text = value.encode(errors="surrogatepass")
            return write_header("str", len(text)) + text
        if not isinstance(value, int):
            raise EncodeError(f"msgpack cannot hold a {type(value).__name__}")
        if not self._force:
            raise EncodeError("msgpack cannot hold an integer of more than 64 bits")
        try:
            return _encode(float(value))
        except OverflowError:
            return _encode(math.inf if value > 0 else -math.inf)


def _places_of_keys(count: int, keys: bytes) -> dict[Any, list[int]]:
    places = defaultdict(list)
    for place, key in enumerate(dict_keys(decode(write_header("array", count) + keys))):
        places[key].append(place)
    return places


def _as_wide(value: Any, plain: bytes, raw: bytes, was: ValueHeader) -> bytes:
    """An edited scalar in the old one's form if that holds it exactly, or else `plain`."""
    now = read_header(plain, 0)
    if now.kind == was.kind and was.kind in ("str", "bin"):
        return write_header(was.kind, now.size, was.width) + plain[now.body :]
    with contextlib.suppress(OverflowError):
        if was.kind in ("int", "uint") and type(value) is int:
            return raw[:1] + value.to_bytes(was.size, signed=was.kind == "int")
        if (was.kind, was.size) == ("float", 4) and type(value) is float:
            narrow = struct.pack(">f", value)
            if struct.unpack(">f", narrow)[0] == value:
                return raw[:1] + narrow
    if was.kind == "ext" and isinstance(value, Timestamp) and now.size < was.size:
        if was.size == 8:
            return raw[: was.body] + value.seconds.to_bytes(8)
        if was.size == 12:
            return raw[: was.body] + struct.pack(">Iq", value.nanoseconds, value.seconds)
    return plain
