"""The frames in a pcap or pcapng file.

dpkt's own readers hide a cut-off file and give every interface the settings of the first, so this
walks the records itself, with dpkt's definitions of them.
"""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import dpkt
from dpkt import pcap, pcapng

from ..line import LATEST_TIME
from ..source import Source

LARGEST_RECORD = 1 << 24
SNAP_LENGTH = 1 << 18
"""What tcpdump keeps of a packet unless told otherwise."""

LinkFrame = tuple[float, int, bytes]
"""Its time, its link type, and as much of it as was captured."""

_SECTION = pcapng.PCAPNG_BT_SHB.to_bytes(4)
_ORDERS = {pcapng.BYTE_ORDER_MAGIC.to_bytes(4): ">", pcapng.BYTE_ORDER_MAGIC_LE.to_bytes(4): "<"}
_PACKET_BLOCKS = {
    pcapng.PCAPNG_BT_EPB: pcapng.EnhancedPacketBlock,
    pcapng.PCAPNG_BT_PB: pcapng.PacketBlock,
}
_PACKET_START = 28
_SMALLEST_BLOCK = 12
_LINK_TYPE_BITS = 0xFFFF  # the rest tell of a frame check sequence


class _Interface(NamedTuple):
    link: int
    ticks_a_second: int
    offset: int


def _layout(header: Any, *wanted: str, order: str = ">") -> struct.Struct:
    """Unpacks the `wanted` fields of a dpkt header."""
    codes = [
        code if name in wanted else f"{struct.calcsize('>' + code)}x"
        for name, code, _ in header.__hdr__
    ]
    return struct.Struct(order + "".join(codes))


def frames(source: Source) -> Iterator[LinkFrame]:
    start = source.file.read(4)
    source.file.seek(0)
    if start == _SECTION:
        return _pcapng_frames(source)
    if int.from_bytes(start) in pcap.MAGIC_TO_PKT_HDR:
        return _pcap_frames(source)
    raise source.error("not a pcap or pcapng file: its first bytes are wrong", "byte 0")


def _pcap_frames(source: Source) -> Iterator[LinkFrame]:
    read = source.file.read
    head = read(pcap.FileHdr.__hdr_len__)
    if len(head) < pcap.FileHdr.__hdr_len__:
        raise source.error("the file ends inside its header", f"byte {len(head)}")
    magic = pcap.FileHdr(head).magic
    header = pcap.MAGIC_TO_PKT_HDR[magic]
    order = header.__hdr_fmt__[0]
    settings = (pcap.LEFileHdr if order == "<" else pcap.FileHdr)(head)
    link = settings.linktype & _LINK_TYPE_BITS
    largest = min(max(settings.snaplen, SNAP_LENGTH), LARGEST_RECORD)
    ticks = 1e9 if magic in (pcap.TCPDUMP_MAGIC_NANO, pcap.PMUDPCT_MAGIC_NANO) else 1e6
    record = _layout(header, "tv_sec", "tv_usec", "caplen", order=order)
    while head := read(record.size):
        if len(head) < record.size:
            return _cut_short(source, len(head))
        seconds, fraction, size = record.unpack(head)
        if size > largest:
            raise _damaged(source, len(head), f"a packet claims {size:,} bytes")
        if len(frame := read(size)) < size:
            return _cut_short(source, len(head) + len(frame))
        yield seconds + fraction / ticks, link, frame


def _pcapng_frames(source: Source) -> Iterator[LinkFrame]:
    interfaces: list[_Interface] = []
    layouts: dict[int, struct.Struct] = {}
    time = 0.0
    for order, type, block in _blocks(source):
        try:
            if packet := layouts.get(type):
                number, high, low, size = packet.unpack_from(block)
                link, ticks, offset = interfaces[number]
                time = (high << 32 | low) / ticks + offset
                if _PACKET_START + size > len(block) - 4 or not 0 <= time <= LATEST_TIME:
                    raise ValueError
                yield time, link, block[_PACKET_START : _PACKET_START + size]
            elif type == pcapng.PCAPNG_BT_SPB:  # it has no time of its own
                (size,) = struct.unpack_from(f"{order}I", block, 8)
                yield time, interfaces[0].link, block[12:-4][:size]
            elif type == pcapng.PCAPNG_BT_IDB:
                interfaces.append(_interface(block, order))
            elif type == pcapng.PCAPNG_BT_SHB:
                interfaces = []
                layouts = {
                    code: _layout(header, "iface_id", "ts_high", "ts_low", "caplen", order=order)
                    for code, header in _PACKET_BLOCKS.items()
                }
        except (dpkt.Error, struct.error, IndexError, ValueError):
            raise _damaged(source, len(block), "a block's fields make no sense") from None


def _blocks(source: Source) -> Iterator[tuple[str, int, bytes]]:
    read, order = source.file.read, "<"
    while block := read(_SMALLEST_BLOCK):
        if len(block) < _SMALLEST_BLOCK:
            return _cut_short(source, len(block))
        if block.startswith(_SECTION) and not (order := _ORDERS.get(block[8:], "")):
            raise _damaged(source, len(block), "a section has no byte-order mark")
        type, size = struct.unpack_from(order + "II", block)
        if size % 4 or not _SMALLEST_BLOCK <= size <= LARGEST_RECORD:
            raise _damaged(source, len(block), f"a block claims {size:,} bytes")
        if len(block := block + read(size - _SMALLEST_BLOCK)) < size:
            return _cut_short(source, len(block))
        if not block.endswith(block[4:8]):
            raise _damaged(source, size, "a block's two lengths differ")
        yield order, type, block


def _interface(block: bytes, order: str) -> _Interface:
    little = order == "<"
    read = pcapng.InterfaceDescriptionBlockLE if little else pcapng.InterfaceDescriptionBlock
    description = read(block)
    options = {option.code: option.data for option in description.opts}
    resolution = options.get(pcapng.PCAPNG_OPT_IF_TSRESOL, b"\x06")[0]
    (offset,) = struct.unpack(f"{order}q", options.get(pcapng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
    base = 2 if resolution & 0x80 else 10
    return _Interface(description.linktype, base ** (resolution & 0x7F), offset)


def _place(source: Source, back: int) -> str:
    return f"byte {source.file.tell() - back:,}"


def _damaged(source: Source, back: int, cause: str) -> Exception:
    return source.error(f"the file is damaged: {cause}", _place(source, back))


def _cut_short(source: Source, back: int) -> None:
    if source.file.tell() == back:
        raise source.error("the file ends inside its header", f"byte {back}")
    source.warn(f"{source.path}, {_place(source, back)}: the file is cut short inside a packet")
