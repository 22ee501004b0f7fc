"""Writing what was sent as the packets that might have carried it."""

import ipaddress
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from dpkt import ethernet, ip, ip6, pcap, pcapng, tcp, udp
from dpkt.tcp import TH_ACK, TH_FIN, TH_PUSH, TH_RST, TH_SYN

from ...address import Address
from ...grammar import OTHER_SIDE, SIDES, HttpHead, Side
from ...pipeline.exchanges import Exchanges
from ..line import Line, size_of_gap
from ..source import EXPORT_ADDRESS
from .container import SNAP_LENGTH

_SEGMENT = 65000
_LOOPBACK = {4: ipaddress.ip_address("127.0.0.1"), 6: ipaddress.ip_address("::1")}
_WIDEST_WINDOW = bytes([tcp.TCP_OPT_NOP, tcp.TCP_OPT_WSCALE, 3, 14])
_FIRST_CLIENT_PORT, _CLIENT_PORTS, _SERVER_PORT = 49152, 16384, 9000
_TIME_TO_LIVE = 64
_IP4, _IP6, _TCP, _UDP = (
    struct.Struct(header.__hdr_fmt__) for header in (ip.IP, ip6.IP6, tcp.TCP, udp.UDP)
)
_ETHERNET = {
    4: bytes(ethernet.Ethernet(type=ethernet.ETH_TYPE_IP, src=EXPORT_ADDRESS).pack_hdr()),
    16: bytes(ethernet.Ethernet(type=ethernet.ETH_TYPE_IP6, src=EXPORT_ADDRESS).pack_hdr()),
}


def write(lines: Iterable[Line], file: BinaryIO, suffix: str) -> None:
    writer = (pcapng if suffix == ".pcapng" else pcap).Writer(file, snaplen=SNAP_LENGTH)
    writer.writepkts(_frames(lines))


def _frames(lines: Iterable[Line]) -> Iterator[tuple[float, bytes]]:
    encoders: dict[int, _UdpEncoder] = {}
    for line in lines:
        if line.event == "open":
            if line.transport == "udp":
                encoders[line.conn] = _UdpEncoder(line)
            elif line.transport == "tcp":
                encoders[line.conn] = _TcpEncoder(line)
            else:
                encoders[line.conn] = _WebSocketEncoder(line)
        for frame in encoders[line.conn].encode(line):
            yield round(line.time, 6), frame
        if line.event == "close":
            del encoders[line.conn]


class _UdpEncoder:
    """One connection's addresses. As it is, it carries UDP."""

    def __init__(self, opening: Line) -> None:
        texts = opening.client, opening.server
        ends = [Address.parse(text or "0", listening=True) for text in texts]
        if opening.route and opening.route.lead and opening.listen:
            # The message that led here was sent with midwire's port in it, and the two must agree.
            ends[1] = Address(ends[1].host, Address.parse(opening.listen, listening=True).port)
        if not ends[0].port:  # unknown, or a Unix socket
            ends[0] = Address("localhost", _FIRST_CLIENT_PORT + opening.conn % _CLIENT_PORTS)
        if not ends[1].port:
            ends[1] = Address("localhost", _SERVER_PORT)
        hosts = [_numeric(end.host) for end in ends]
        version = next((host.version for host in reversed(hosts) if host), 4)
        self._ends = {
            side: ((host if host and host.version == version else _LOOPBACK[version]).packed, port)
            for side, host, port in zip(SIDES, hosts, (end.port for end in ends), strict=True)
        }

    def encode(self, line: Line) -> Iterator[bytes]:
        if line.sender and line.was_sent and not line.event:
            data = line.sent
            if len(data) > 0xFFFF - _UDP.size - _IP4.size:
                raise ValueError(f"a message of {len(data):,} bytes does not fit a datagram")
            header = _UDP.pack(*self._ports(line.sender), _UDP.size + len(data), 0)
            yield self._frame(line.sender, ip.IP_PROTO_UDP, header + data, checksum_at=6)

    def _ports(self, sender: Side) -> tuple[int, int]:
        return self._ends[sender][1], self._ends[OTHER_SIDE[sender]][1]

    def _frame(self, sender: Side, protocol: int, data: bytes, checksum_at: int) -> bytes:
        source, target = self._ends[sender][0], self._ends[OTHER_SIDE[sender]][0]
        checksum = _checksum(source + target + data, protocol + len(data)).to_bytes(2)
        if len(source) == 4:
            fields = 0x45, 0, _IP4.size + len(data), 0, ip.IP_DF, _TIME_TO_LIVE, protocol
            own_checksum = _checksum(_IP4.pack(*fields, 0, source, target))
            header = _IP4.pack(*fields, own_checksum, source, target)
        else:
            header = _IP6.pack(6 << 28, len(data), protocol, _TIME_TO_LIVE, source, target)
        link = _ETHERNET[len(source)]
        return b"".join((link, header, data[:checksum_at], checksum, data[checksum_at + 2 :]))


class _TcpEncoder(_UdpEncoder):
    def __init__(self, opening: Line) -> None:
        super().__init__(opening)
        # Connections that use the same ports in turn must differ in their first numbers.
        self._next = dict.fromkeys(SIDES, opening.conn * 1_000_003)
        self._open = list(SIDES)

    def encode(self, line: Line) -> Iterator[bytes]:
        sender = line.sender
        if line.event == "open":
            yield self._segment("client", TH_SYN)
            yield self._segment("server", TH_SYN | TH_ACK)
            yield self._segment("client", TH_ACK)
        elif line.event == "reset" and sender and self._open:
            self._open = []
            yield self._segment(sender, TH_RST | TH_ACK)
        elif line.event in ("eof", "close"):
            for side in [side for side in self._open if sender in (side, None)]:
                self._open.remove(side)
                yield self._segment(side, TH_FIN | TH_ACK)
                yield self._segment(OTHER_SIDE[side], TH_ACK)
        elif line.event == "gap" and sender:
            self._next[sender] += size_of_gap(line)
        elif sender and line.was_sent:
            yield from self._send(sender, line.event or line.kind, line.sent)

    def _send(self, sender: Side, kind: str, data: bytes) -> Iterator[bytes]:
        for start in range(0, len(data), _SEGMENT):
            yield self._segment(sender, TH_PUSH | TH_ACK, data[start : start + _SEGMENT])

    def _segment(self, sender: Side, flags: int, data: bytes = b"") -> bytes:
        options = _WIDEST_WINDOW if flags & TH_SYN else b""
        seq = self._next[sender] & 0xFFFFFFFF
        ack = self._next[OTHER_SIDE[sender]] & 0xFFFFFFFF if flags & TH_ACK else 0
        self._next[sender] += len(data) + bool(flags & (TH_SYN | TH_FIN))
        flags |= (_TCP.size + len(options)) // 4 << 12
        header = _TCP.pack(*self._ports(sender), seq, ack, flags, tcp.TCP_WIN_MAX, 0, 0)
        return self._frame(sender, ip.IP_PROTO_TCP, header + options + data, checksum_at=16)


class _WebSocketEncoder(_TcpEncoder):
    def __init__(self, opening: Line) -> None:
        from ...transports.http import HttpWriter
        from ...transports.websocket import WebSocketLayer
        from ..handshake import request, response

        super().__init__(opening)
        self._wrap = {side: WebSocketLayer(OTHER_SIDE[side], 0).pack for side in SIDES}
        self._exchanges = Exchanges()
        self._http = {side: HttpWriter() for side in SIDES}
        self._stand_in: dict[Side, bytes] = {"client": request(), "server": response()}

    def _send(self, sender: Side, kind: str, data: bytes) -> Iterator[bytes]:
        # Without a handshake, no reader would take what follows for WebSocket.
        stand_in, self._stand_in = self._stand_in, {}
        if kind not in ("request", "response", "opaque"):
            for side, head in stand_in.items():
                yield from super()._send(side, kind, head)
        yield from super()._send(sender, kind, self._packed(sender, kind, data))

    def encode(self, line: Line) -> Iterator[bytes]:
        fate = line.disposition
        if (
            line.kind == "content"
            and line.sender
            and fate
            and fate.dropped
            and not fate.undelivered
        ):
            return self._send(line.sender, line.kind, b"")
        return super().encode(line)

    def _packed(self, sender: Side, kind: str, data: bytes) -> bytes:
        http = self._http[sender]
        if kind in ("request", "response"):
            head = HttpHead(data)
            return http.head(self._exchanges.note(sender, head), head, head)
        return (
            http.content(data) if kind == "content" else http.body(self._wrap[sender](kind, data))
        )


def _numeric(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _checksum(data: bytes, more: int = 0) -> int:
    """The Internet checksum. A sum of 16-bit words with its carries is a remainder by 0xFFFF."""
    return 0xFFFF - ((int.from_bytes(data) << 8 * (len(data) % 2)) + more) % 0xFFFF
