"""IPv4 and IPv6 packets, with their fragments joined."""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from dpkt import ip

from .links import UnreadablePacket

MOST_FRAGMENTED = 1024

_IP4 = struct.Struct(">BxHHHxBxx4s4s")
_IP6 = struct.Struct(">4xHBx16s16s")
_FRAGMENT6 = struct.Struct(">BxHI")
_OPTIONS6 = (ip.IP_PROTO_HOPOPTS, ip.IP_PROTO_ROUTING, ip.IP_PROTO_DSTOPTS)


class IpPacket(NamedTuple):
    source: bytes
    target: bytes
    protocol: int
    payload: bytes
    size: int
    """Of the payload, before the snap length cut it."""

    def after(self, header_size: int, protocol: int) -> "IpPacket":
        payload, size = self.payload[header_size:], self.size - header_size
        return IpPacket(self.source, self.target, protocol, payload, size)


@dataclass
class _Fragments:
    by_offset: dict[int, bytes] = field(default_factory=dict)
    size: int | None = None
    """Of them all, once the last has come."""

    def joined(self) -> bytes | None:
        if self.size is None or sum(map(len, self.by_offset.values())) < self.size:
            return None
        whole = bytearray()
        for start in sorted(self.by_offset):
            if start > len(whole):
                return None
            whole += self.by_offset[start][len(whole) - start :]
        return bytes(whole)


class IpReader:
    def __init__(self) -> None:
        self._waiting: dict[object, _Fragments] = {}
        self._abandoned = 0

    @property
    def incomplete(self) -> int:
        """How many packets lack a fragment."""
        return self._abandoned + len(self._waiting)

    def read(self, data: bytes) -> IpPacket | None:
        """None while it waits for other fragments. Raises as a `HeaderReader` does."""
        version = data[0] >> 4
        if version not in (4, 6):
            raise UnreadablePacket("packets that are not IP")
        packet = self._read_4(data) if version == 4 else self._read_6(data)
        while packet:
            payload = packet.payload
            if version == 6 and packet.protocol in _OPTIONS6:
                packet = packet.after(8 + payload[1] * 8, payload[0])
            elif version == 6 and packet.protocol == ip.IP_PROTO_FRAGMENT:
                protocol, place, id = _FRAGMENT6.unpack_from(payload)
                fragment = packet.after(_FRAGMENT6.size, protocol)
                packet = self._join(fragment, id, place & ~7, is_last=not place & 1)
            elif packet.protocol == ip.IP_PROTO_AH:
                packet = packet.after(8 + payload[1] * 4, payload[0])
            else:
                break
        return packet

    def _read_4(self, data: bytes) -> IpPacket | None:
        first, size, id, place, protocol, source, target = _IP4.unpack_from(data)
        start = (first & 15) * 4
        size = size or len(data)  # segmentation offload leaves it 0
        if not _IP4.size <= start <= size:
            raise UnreadablePacket("packets with a damaged IP header")
        packet = IpPacket(source, target, protocol, data[start:size], size - start)
        if place & (ip.IP_MF | ip.IP_OFFMASK):
            return self._join(packet, id, (place & ip.IP_OFFMASK) * 8, is_last=not place & ip.IP_MF)
        return packet

    def _read_6(self, data: bytes) -> IpPacket:
        size, protocol, source, target = _IP6.unpack_from(data)
        size = size or len(data) - _IP6.size
        return IpPacket(source, target, protocol, data[_IP6.size : _IP6.size + size], size)

    def _join(self, fragment: IpPacket, id: int, offset: int, is_last: bool) -> IpPacket | None:
        key = fragment.source, fragment.target, fragment.protocol, id
        fragments = self._waiting.setdefault(key, _Fragments())
        fragments.by_offset[offset] = fragment.payload
        if is_last and fragments.size is None:
            fragments.size = offset + fragment.size
        if (whole := fragments.joined()) is not None:
            del self._waiting[key]
            return fragment._replace(payload=whole, size=len(whole))
        if len(self._waiting) > MOST_FRAGMENTED:
            del self._waiting[next(iter(self._waiting))]
            self._abandoned += 1
        return None
