"""From link-layer frames to TCP segments and UDP datagrams."""

from collections.abc import Iterable, Iterator

from dpkt import ethernet, ip, ip6, sll, sll2, tcp, udp
from dpkt.ip import IP_PROTO_TCP, IP_PROTO_UDP

from ..formats import Source
from .container import Frame, layout

Flow = tuple[bytes, int, bytes, int, bool]
"""The sender's address and port, the receiver's, and whether it is TCP."""
Segment = tuple[float, Flow, int, int, int, bytes, int]
"""Time, flow, sequence number, acknowledgement, flags, payload, and its size before any cut."""
_Datagram = tuple[bytes, bytes, int, bytes, int]
"""Source, destination, protocol, payload, and its size before any cut."""

_MOST_FRAGMENTED = 1024

# By link type: where the EtherType is, if there is one, and where the header ends.
_LINKS: dict[int, tuple[int | None, int]] = {
    1: (12, ethernet.Ethernet.__hdr_len__),
    113: (14, sll.SLL.__hdr_len__),
    276: (0, sll2.SLL2.__hdr_len__),
    **dict.fromkeys((0, 108), (None, 4)),  # BSD loopback; IP's own version tells the family
    **dict.fromkeys((12, 14, 101, 228, 229), (None, 0)),  # raw IP
}
_IP_TYPES = {type.to_bytes(2) for type in (ethernet.ETH_TYPE_IP, ethernet.ETH_TYPE_IP6)}
_VLAN_TYPES = {
    type.to_bytes(2)
    for type in (ethernet.ETH_TYPE_8021Q, ethernet.ETH_TYPE_8021AD, ethernet.ETH_TYPE_QINQ1)
}
_IP4 = layout(ip.IP, "_v_hl", "len", "id", "_flags_offset", "p", "src", "dst")
_IP6 = layout(ip6.IP6, "plen", "nxt", "src", "dst")
_FRAGMENT6 = layout(ip6.IP6FragmentHeader, "nxt", "_frag_off_resv_m", "id")
_OPTIONS6 = (ip.IP_PROTO_HOPOPTS, ip.IP_PROTO_ROUTING, ip.IP_PROTO_DSTOPTS)
_TCP = layout(tcp.TCP, "sport", "dport", "seq", "ack", "_off_flags")
_UDP = layout(udp.UDP, "sport", "dport", "ulen")
# Every packet needs these, and a global is found faster than an attribute.
_read_ip4, _IP4_SIZE, _FRAGMENTED = _IP4.unpack_from, _IP4.size, ip.IP_MF | ip.IP_OFFMASK
_read_tcp, _TCP_SIZE = _TCP.unpack_from, _TCP.size


def segments(frames: Iterable[Frame], source: Source) -> Iterator[Segment]:
    fragments = _Fragments()
    unknown_links: set[int] = set()
    understood = False
    for time, link, frame in frames:
        if link not in _LINKS:
            unknown_links.add(link)
            continue
        understood = True
        if not (datagram := _datagram(frame, link, fragments)):
            continue
        sender, receiver, protocol, data, size = datagram
        if protocol == IP_PROTO_TCP and len(data) >= _TCP_SIZE:
            port, to, seq, ack, flags = _read_tcp(data)
            if _TCP_SIZE <= (start := (flags >> 12) * 4) <= size:
                flow = sender, port, receiver, to, True
                yield time, flow, seq, ack, flags, data[start:], size - start
        elif protocol == IP_PROTO_UDP and len(data) >= _UDP.size:
            port, to, size = _UDP.unpack_from(data)
            flow, size = (sender, port, receiver, to, False), max(size or len(data), _UDP.size)
            yield time, flow, 0, 0, 0, data[_UDP.size : size], size - _UDP.size
        elif protocol in (IP_PROTO_TCP, IP_PROTO_UDP):
            source.warn(f"{source.path}: some packets end inside their headers, and are left out")
    if lost := fragments.abandoned + len(fragments.waiting):
        source.warn(f"{source.path}: {lost:,} IP packets lack a fragment, and are left out")
    if unknown_links:
        complaint = (
            f"cannot read link type {min(unknown_links)}, only Ethernet, Linux cooked, "
            "BSD loopback and raw IP"
        )
        if not understood:
            raise source.error(complaint)
        source.warn(f"{source.path}: {complaint}")


class _Fragments:
    def __init__(self) -> None:
        self.waiting: dict[object, tuple[dict[int, bytes], list[int]]] = {}
        self.abandoned = 0

    def add(self, datagram: _Datagram, id: int, offset: int, more: int) -> _Datagram | None:
        """The whole datagram, once this is its last missing piece."""
        sender, receiver, protocol, data, size = datagram
        pieces, total = self.waiting.setdefault(key := (sender, receiver, protocol, id), ({}, []))
        pieces[offset] = data
        total += [] if more else [offset + size]
        if len(self.waiting) > _MOST_FRAGMENTED:
            del self.waiting[next(iter(self.waiting))]
            self.abandoned += 1
        if not total or sum(map(len, pieces.values())) < total[0]:
            return None
        whole = bytearray()
        for start in sorted(pieces):
            if start > len(whole):
                return None
            whole += pieces[start][len(whole) - start :]
        self.waiting.pop(key, None)
        return sender, receiver, protocol, bytes(whole), total[0]


def _datagram(frame: bytes, link: int, fragments: _Fragments) -> _Datagram | None:
    type_at, start = _LINKS[link]
    if type_at is not None:
        while (type := frame[type_at : type_at + 2]) not in _IP_TYPES:
            if type not in _VLAN_TYPES:
                return None
            type_at, start = start + 2, start + 4
    room = len(frame) - start
    version = frame[start] >> 4 if room >= _IP4_SIZE else 0
    if version == 6 and room >= _IP6.size:
        return _datagram6(frame, start, fragments)
    if version != 4:
        return None
    first, size, id, place, protocol, sender, receiver = _read_ip4(frame, start)
    header, size = (first & 15) * 4, size or room  # segmentation offload leaves the size 0
    datagram = sender, receiver, protocol, frame[start + header : start + size], size - header
    if place & _FRAGMENTED:
        return fragments.add(datagram, id, (place & ip.IP_OFFMASK) * 8, place & ip.IP_MF)
    return datagram


def _datagram6(frame: bytes, start: int, fragments: _Fragments) -> _Datagram | None:
    size, protocol, sender, receiver = _IP6.unpack_from(frame, start)
    start += _IP6.size
    end = start + size if size else len(frame)
    while protocol in _OPTIONS6 and start + 2 <= len(frame):
        protocol, start = frame[start], start + 8 + frame[start + 1] * 8
    if protocol != ip.IP_PROTO_FRAGMENT or start + _FRAGMENT6.size > len(frame):
        return sender, receiver, protocol, frame[start:end], end - start
    protocol, place, id = _FRAGMENT6.unpack_from(frame, start)
    start += _FRAGMENT6.size
    datagram = sender, receiver, protocol, frame[start:end], end - start
    return fragments.add(datagram, id, place & ~7, place & 1)
