"""Values to CBOR, spelled as in the original wherever they are the same."""

import contextlib
import io
import struct
from typing import Any

import cbor2

from ...errors import EncodeError
from ..serialized.patch import Patch, patch_between, sole_change
from .heads import (
    ARRAY,
    BREAK,
    BYTES,
    MAP,
    NEGATIVE,
    SIMPLE,
    TEXT,
    UNSIGNED,
    CborHead,
    read_head,
    write_head,
)
from .reading import decoder_of, head_after_tags

_FLOATS = {2: (b"\xf9", ">e"), 4: (b"\xfa", ">f")}
_BIGNUM_TAGS = (b"\xc2", b"\xc3")


def encode(value: Any) -> bytes:
    """To tag a new value, give a `cbor2.CBORTag`. Raises EncodeError."""
    try:
        return _plain(value)
    except RecursionError:
        raise EncodeError("the value is nested too deeply to write") from None


def edit(value: Any, was: Any, original: bytes) -> bytes:
    """`encode`, spelled as `original`, which decodes as `was`."""
    try:
        patch, start, end = patch_between(was, value), 0, len(original)
        while patch and (change := sole_change(was, patch)):  # what follows need not be read
            place = _sole_member(original, start, len(was), change[0])
            if place is None:
                break
            start, end, was, patch = place, 0, was[change[0]], change[1]
        end = end or _end_of(original, start)
        return original[:start] + _rewrite(original[start:end], patch) + original[end:]
    except RecursionError:
        raise EncodeError("the value is nested too deeply to write") from None


def _plain(value: Any) -> bytes:
    """Containers are written here, as the library would overflow its stack on a deep one."""
    if isinstance(value, dict):
        entries = [_plain(key) + _plain(item) for key, item in value.items()]
        return write_head(MAP, len(entries)) + b"".join(entries)
    if isinstance(value, list | tuple):
        return write_head(ARRAY, len(value)) + b"".join([_plain(item) for item in value])
    if isinstance(value, str):
        try:
            text = value.encode(errors="surrogateescape")
        except UnicodeError:
            text = value.encode(errors="surrogatepass")
        return write_head(TEXT, len(text)) + text
    try:
        return cbor2.dumps(value)
    except (cbor2.CBORError, TypeError, ValueError):
        raise EncodeError(f"CBOR cannot hold a {type(value).__name__}") from None


def _rewrite(raw: bytes, patch: Patch | None) -> bytes:
    """The value that was spelled `raw`, after `patch`."""
    if patch is None:
        return raw
    start, head = head_after_tags(raw, 0)
    tags = raw[:start]
    if patch.inside is None:
        return _replace(tags, head, patch.new)
    if patch.sources is None:
        parts = _entries(raw, head, patch.new, patch.inside)
    else:
        items = [item for _, item in _children(raw, head)]
        parts = [
            _plain(item) if old is None else _rewrite(items[old], patch.inside.get(old))
            for item, old in zip(patch.new, patch.sources, strict=True)
        ]
    if head.number is None:
        return raw[: head.end] + b"".join(parts) + BREAK
    return tags + write_head(head.major, len(parts), _padded_width(head)) + b"".join(parts)


def _sole_member(data: bytes, start: int, count: int, step: Any) -> int | None:
    """Where the value at a key or index starts. Only with `count` members is no key repeated."""
    head, stream = head_after_tags(data, start)[1], io.BytesIO(data)
    if head.number != count or head.major not in (ARRAY, MAP):
        return None
    stream.seek(head.end)
    decoder = decoder_of(stream)
    for index in range(count):
        if (decoder.decode(immutable=True) if head.major == MAP else index) == step:
            return stream.tell()
        decoder.decode()
    return None


def _end_of(data: bytes, start: int) -> int:
    stream = io.BytesIO(data)
    stream.seek(start)
    decoder_of(stream).decode()
    return stream.tell()


def _children(raw: bytes, head: CborHead) -> list[tuple[Any, bytes]]:
    """The items of an array, or a map's keys and values in turn: each decoded, and as it lies."""
    stream = io.BytesIO(raw)
    place, end = stream.seek(head.end), len(raw) - (head.number is None)
    decoder = decoder_of(stream)
    children: list[tuple[Any, bytes]] = []
    while place < end:
        is_key = head.major == MAP and len(children) % 2 == 0
        value = decoder.decode(immutable=is_key)
        start, place = place, stream.tell()
        children.append((value if is_key else None, raw[start:place]))
    return children


def _entries(
    raw: bytes, head: CborHead, new: dict[Any, Any], patches: dict[Any, Patch]
) -> list[bytes]:
    """Peers differ on which of a repeated key counts, so an edit leaves only the last."""
    children = _children(raw, head)
    keys, values = children[::2], children[1::2]
    last_place = {key: place for place, (key, _) in enumerate(keys)}
    entries = []
    for place, ((key, spelled_key), (_, value)) in enumerate(zip(keys, values, strict=True)):
        is_superseded = key in patches and place != last_place[key]
        if key != key or (key in new and not is_superseded):  # NaN is never found again
            entries.append(spelled_key + _rewrite(value, patches.get(key)))
    added = (key for key in new if key not in last_place and key == key)
    return entries + [_plain(key) + _plain(new[key]) for key in added]


def _replace(tags: bytes, was: CborHead, value: Any) -> bytes:
    """A value of the same sort keeps the old one's tags, and its width if that holds it exactly."""
    plain = _plain(value)
    now = read_head(plain, 0)
    if tags[-1:] in _BIGNUM_TAGS and was.major == BYTES and type(value) is int:
        return tags[:-1] + plain
    if _sort_of(now) != _sort_of(was):
        return plain
    if now.major != SIMPLE and now.number is not None:
        return tags + write_head(now.major, now.number, _padded_width(was)) + plain[now.end :]
    if type(value) is float and was.major == SIMPLE and was.width in _FLOATS:
        first, form = _FLOATS[was.width]
        with contextlib.suppress(OverflowError):
            if struct.unpack(form, struct.pack(form, value))[0] == value:
                return tags + first + struct.pack(form, value)
    return tags + plain


def _sort_of(head: CborHead) -> int:
    """All numbers are of one sort, as a time may be whole or fractional."""
    is_float = head.major == SIMPLE and head.width > 1
    return UNSIGNED if is_float or head.major == NEGATIVE else head.major


def _padded_width(head: CborHead) -> int:
    """A peer that writes the shortest forms may insist on them, so only padding is kept."""
    if head.number is None or head.major == SIMPLE:
        return 0
    return head.width if len(write_head(head.major, head.number)) <= head.width else 0
