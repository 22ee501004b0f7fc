"""The packets that wrap others, to any depth.

58 u32... 00000000 PACKET...             a batch: the lengths, then the packets
{"type": "Buffer", "data": [174, ...]}   the bytes of one packet, as integers
"""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from midwire import DecodeError, EncodeError, Fields, shapes
from midwire.grammar import Grammar, Span

from .commands import RibbonType
from .packets import BATCH, Packet, head_of
from .secrets import conceal_damaged, is_foreign

MAX_NESTING = 32
MAX_ENTRIES = 20_000

_PACKET = Packet()


def buffered_bytes(fields: Any) -> bytes | None:
    """The packet inside a `Buffer` message; None if `fields` is anything else."""
    if type(fields) is dict and fields.get("type") == "Buffer" and type(fields.get("data")) is list:
        with contextlib.suppress(TypeError, ValueError):
            return bytes(fields["data"])
    return None


def is_buffer(data: bytes) -> bool:
    if b"Buffer" not in data:
        return False
    head = head_of(data)
    return head.type == "Buffer" and head.command is None


class _Batch(Grammar):
    shape = shapes.Record({"packets": shapes.ListOf(shapes.Bytes(shortest=1))})

    def decode(self, data: bytes) -> Fields:
        return {"packets": [data[start:end] for _, start, end in _entries(data)]}

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        if not all(packets := fields["packets"]):
            raise EncodeError("an entry of a batch cannot be empty")
        return b"".join([b"\x58", *(len(each).to_bytes(4) for each in packets), bytes(4), *packets])

    def spans(self, data: bytes) -> list[Span]:
        spans: list[Span] = []
        with contextlib.suppress(DecodeError):
            spans.extend(_entries(data))
        return spans


def _entries(batch: bytes) -> Iterator[Span]:
    lengths: list[int] = []
    start = 5
    while (field := batch[start - 4 : start]) != b"\0\0\0\0":
        if len(field) < 4:
            raise DecodeError("the batch ends inside its lengths", "lengths", start - 4)
        if len(lengths) == MAX_ENTRIES:
            raise DecodeError(f"more than {MAX_ENTRIES:,} entries", "lengths", start - 4)
        lengths.append(int.from_bytes(field))
        start += 4
    for index, length in enumerate(lengths):
        if length > (left := len(batch) - start):
            raise DecodeError(
                f"claims {length:,} bytes; {left:,} follow", f"packets[{index}]", start
            )
        yield Span(("packets", index), start, start := start + length)
    if start < len(batch):
        raise DecodeError(f"{len(batch) - start:,} bytes follow the last entry", "packets", start)


class _Buffer(Packet):
    def decode(self, data: bytes) -> Fields:
        if not buffered_bytes(fields := super().decode(data)):
            raise DecodeError("should list the bytes of a packet", "data")
        return fields


class _Node(NamedTuple):
    """A packet, and those inside it. A message has none, and nor has a damaged wrapper."""

    data: bytes
    inside: list["_Node"]


class Wrapper(RibbonType):
    is_batch = True

    def may_hold_secret(self, data: bytes) -> bool:
        return True

    def conceal_bytes(self, data: bytes) -> bytes:
        starts = [span.start for span in self.grammar.spans(data) if span.path[0] == "packets"]
        try:
            self.grammar.decode(data)
        except DecodeError as error:
            starts += [error.offset] * error.field.startswith("packets")
        is_readable = not any(is_foreign(data[start : start + 6]) for start in starts)
        return conceal_damaged(data, is_named=is_readable)

    def split(self, data: bytes) -> list[bytes]:
        return list(_messages(_Unwrapping().open(data, _contents(data), 1)))

    def join(self, original: bytes, parts: list[bytes | None]) -> bytes:
        return _rebuilt(_Unwrapping().open(original, _contents(original), 1), iter(parts)) or b""


class _Unwrapping:
    def __init__(self) -> None:
        self._entries = 0

    def open(self, data: bytes, contents: list[bytes], depth: int) -> _Node:
        self._entries += len(contents)
        if contents and depth > MAX_NESTING:
            raise DecodeError(f"batches are nested more than {MAX_NESTING} deep", "packets")
        if self._entries > MAX_ENTRIES:
            raise DecodeError(f"more than {MAX_ENTRIES:,} entries", "packets")
        return _Node(
            data, [self.open(each, _contents_if_any(each), depth + 1) for each in contents]
        )


def _contents(wrapper: bytes) -> list[bytes]:
    if wrapper[0] == BATCH:
        return [wrapper[start:end] for _, start, end in _entries(wrapper)]
    return [bytes(BUFFER.grammar.decode(wrapper)["data"])]


def _contents_if_any(packet: bytes) -> list[bytes]:
    try:
        return _contents(packet) if packet[0] == BATCH or is_buffer(packet) else []
    except DecodeError:
        return []


def _messages(node: _Node) -> Iterator[bytes]:
    for inner in node.inside:
        yield from _messages(inner) if inner.inside else (inner.data,)


def _rebuilt(node: _Node, parts: Iterator[bytes | None]) -> bytes | None:
    packets = [_rebuilt(inner, parts) if inner.inside else next(parts) for inner in node.inside]
    if packets == [inner.data for inner in node.inside]:
        return node.data
    if not (kept := [packet for packet in packets if packet]):
        return None
    if node.data[0] == BATCH:
        return BATCHED.grammar.encode({"packets": kept})
    return _PACKET.encode(_PACKET.decode(node.data) | {"data": list(kept[0])}, node.data)


BATCHED = Wrapper("batch", _Batch())
BUFFER = Wrapper("Buffer", _Buffer())
