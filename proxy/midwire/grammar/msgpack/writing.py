"""Values to msgpack, spelled as in the original wherever they are the same."""

import contextlib
import math
import struct
from collections import defaultdict, deque
from typing import Any

import msgspec

from ...errors import DecodeError, EncodeError
from .headers import Header, read_header, write_header
from .reading import Ext, children, decode


def _extension(value: Any) -> Any:
    if not isinstance(value, Ext):
        raise TypeError
    return msgspec.msgpack.Ext(value.code, value.data)


_encode = msgspec.msgpack.Encoder(enc_hook=_extension).encode


def encode(value: Any, original: bytes | None = None, force: bool = False) -> bytes:
    """With `force`, an integer beyond 64 bits goes as a float. Raises EncodeError."""
    if original is not None:
        with contextlib.suppress(DecodeError):
            return respell(value, decode(original), original, force)
    return respell(value, None, None, force)


def respell(value: Any, was: Any, original: bytes | None, force: bool = False) -> bytes:
    """`encode`, for a caller that has already decoded `original` into `was`."""
    writer = _Writer(force)
    try:
        return writer.plain(value) if original is None else writer.respell(value, was, original)
    except RecursionError:
        raise EncodeError("the value is nested too deeply to write") from None


class _Writer:
    def __init__(self, force: bool) -> None:
        self._force = force

    def plain(self, value: Any) -> bytes:
        """The shortest spelling. Unlike `==`, it tells 1 from 1.0 and True, and NaN equals NaN."""
        try:
            return _encode(value)
        except (TypeError, ValueError, OverflowError, msgspec.EncodeError):
            return self._unusual(value)

    def respell(self, new: Any, old: Any, raw: bytes) -> bytes:
        """`new`, in place of the value `old` that was spelled `raw`."""
        plain, was = self.plain(new), self.plain(old)
        if plain == was:
            return raw
        if was == raw:  # nearly every peer writes the shortest forms
            return plain
        header = read_header(raw, 0)
        if header.kind == "map" and isinstance(new, dict):
            parts = self._entries(new, old, children(raw))
        elif header.kind == "array" and isinstance(new, list):
            parts = self._items(new, old, children(raw))
        else:
            return _as_wide(new, plain, raw, header)
        return write_header(header.kind, len(parts), header.width) + b"".join(parts)

    def _entries(self, new: dict[Any, Any], old: dict[Any, Any], raws: list[bytes]) -> list[bytes]:
        """A key that came twice stays twice, and an edit reaches both."""
        spelled = defaultdict(list)
        for place in range(0, len(raws), 2):
            spelled[_hashable(decode(raws[place]))].append(place)
        entries: list[tuple[int, bytes]] = []
        for key, value in new.items():
            if key not in spelled:
                entries.append((len(raws), self.plain(key) + self.plain(value)))
                continue
            last = raws[spelled[key][-1] + 1]
            edited = self.respell(value, old[key], last)
            for place in spelled[key]:
                entries.append(
                    (place, raws[place] + (raws[place + 1] if edited is last else edited))
                )
        if list(new) == list(old):
            entries.sort(key=lambda entry: entry[0])
        return [entry for _, entry in entries]

    def _items(self, new: list[Any], old: list[Any], raws: list[bytes]) -> list[bytes]:
        """Items that only moved keep their bytes; an edited one follows the one it replaces."""
        wanted, had = list(map(self.plain, new)), list(map(self.plain, old))
        source = {}
        if len(new) == len(old):
            source = {index: index for index, plain in enumerate(wanted) if plain == had[index]}
        spare: dict[bytes, deque[int]] = defaultdict(deque)
        for index, plain in enumerate(had):
            if index not in source:
                spare[plain].append(index)
        for index, plain in enumerate(wanted):
            if index not in source and spare.get(plain):
                source[index] = spare[plain].popleft()
        taken, items, previous = set(source.values()), [], -1
        for index, value in enumerate(new):
            if index in source:
                items.append(raws[previous := source[index]])
            elif previous + 1 < len(old) and previous + 1 not in taken:
                previous += 1
                items.append(self.respell(value, old[previous], raws[previous]))
            else:
                items.append(wanted[index])
        return items

    def _unusual(self, value: Any) -> bytes:
        if isinstance(value, dict):
            entries = [self.plain(key) + self.plain(item) for key, item in value.items()]
            return write_header("map", len(value)) + b"".join(entries)
        if isinstance(value, list | tuple):
            return write_header("array", len(value)) + b"".join(map(self.plain, value))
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


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, list) else key


def _as_wide(value: Any, plain: bytes, raw: bytes, was: Header) -> bytes:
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
    return plain
