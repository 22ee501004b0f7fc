"""From link-layer frames to TCP segments and UDP datagrams. All else is counted as left out."""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dpkt import ip

from ..source import Source
from . import links
from .container import LinkFrame
from .ip import IpPacket, IpReader
from .links import HeaderReader, UnreadablePacket

MOST_HEADERS = 32
"""How many links, tags, labels and tunnels may lie around one segment."""

_TCP = struct.Struct(">HHIIH6x")
_UDP = struct.Struct(">HHH2x")
# By IP protocol: what reads the tunnel's payload, and how many bytes to skip first.
_TUNNELS: dict[int, tuple[HeaderReader | None, int]] = {
    4: (None, 0),  # IPv4 in IP
    41: (None, 0),  # IPv6 in IP
    47: (links.gre, 0),
    97: (links.ethernet, 2),  # EtherIP
    137: (links.mpls, 0),
    143: (links.ethernet, 0),
}
_PROTOCOL_NAMES = {1: "ICMP", 2: "IGMP", 50: "IPsec", 58: "ICMPv6", 132: "SCTP"}


class Flow(NamedTuple):
    source: bytes
    source_port: int
    target: bytes
    target_port: int
    is_tcp: bool

    def reversed(self) -> "Flow":
        return Flow(self.target, self.target_port, self.source, self.source_port, self.is_tcp)


class Segment(NamedTuple):
    """Of TCP, or a UDP datagram."""

    time: float
    flow: Flow
    data: bytes
    size: int
    """Of `data`, before the snap length cut it."""
    seq: int = 0
    ack: int = 0
    flags: int = 0


def segments(frames: Iterable[LinkFrame], source: Source) -> Iterator[Segment]:
    ip_reader = IpReader()
    for frame in frames:
        try:
            segment = _innermost_segment(frame, ip_reader, source.port)
        except UnreadablePacket as what:
            source.left_out[str(what)] += 1
        except (IndexError, struct.error):
            source.left_out["packets that end inside their headers"] += 1
        else:
            if segment:
                yield segment
    if ip_reader.incomplete:
        source.left_out["IP packets that lack a fragment"] = ip_reader.incomplete


def _innermost_segment(frame: LinkFrame, ip_reader: IpReader, port: int | None) -> Segment | None:
    """None for a fragment. A UDP tunnel on `port` is what the user wants, and is not opened."""
    time, link, data = frame
    reader, data = links.by_link_type(link, data)
    for _ in range(MOST_HEADERS):
        if reader:
            reader, data = reader(data)
            continue
        packet = ip_reader.read(data)
        if packet is None:
            return None
        if packet.protocol == ip.IP_PROTO_TCP:
            return _tcp(time, packet)
        if packet.protocol == ip.IP_PROTO_UDP:
            datagram = _udp(time, packet)
            inside = links.by_udp_port(datagram.flow.target_port, datagram.data)
            if inside is None or datagram.flow.target_port == port:
                return datagram
            reader, data = inside
        elif packet.protocol in _TUNNELS:
            reader, padding = _TUNNELS[packet.protocol]
            data = packet.payload[padding:]
        else:
            name = _PROTOCOL_NAMES.get(packet.protocol, f"IP protocol {packet.protocol}")
            raise UnreadablePacket(f"{name} packets")
    raise UnreadablePacket(f"packets with more than {MOST_HEADERS} headers")


def _tcp(time: float, packet: IpPacket) -> Segment:
    source_port, target_port, seq, ack, flags = _TCP.unpack_from(packet.payload)
    start = (flags >> 12) * 4
    if not _TCP.size <= start <= packet.size:
        raise UnreadablePacket("packets with a damaged TCP header")
    flow = Flow(packet.source, source_port, packet.target, target_port, True)
    return Segment(time, flow, packet.payload[start:], packet.size - start, seq, ack, flags)


def _udp(time: float, packet: IpPacket) -> Segment:
    source_port, target_port, size = _UDP.unpack_from(packet.payload)
    size = max(size or len(packet.payload), _UDP.size)
    flow = Flow(packet.source, source_port, packet.target, target_port, False)
    return Segment(time, flow, packet.payload[_UDP.size : size], size - _UDP.size)
