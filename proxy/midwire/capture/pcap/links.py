"""The headers in front of an IP packet: link layers, tags, labels and tunnels.

Each function reads one header. It returns the function that reads the next, or None if that is IP,
and the bytes after its own. So they nest in any order, as they do on real networks. Link types are
those of https://www.tcpdump.org/linktypes.html.
"""

import struct
from collections.abc import Callable

NextHeader = tuple["HeaderReader | None", bytes]
HeaderReader = Callable[[bytes], NextHeader]
"""Raises UnreadablePacket, or IndexError or struct.error if the packet ends too soon."""


class UnreadablePacket(Exception):
    """Its text says what such packets are, for the count of those that were left out."""


def by_link_type(link: int, frame: bytes) -> NextHeader:
    if link not in _LINK_TYPES:
        raise UnreadablePacket(f"packets of link type {link}")
    reader, padding = _LINK_TYPES[link]
    return reader, frame[padding:]


def by_ether_type(type: int, data: bytes) -> NextHeader:
    if type in _ETHER_TYPES:
        reader, padding = _ETHER_TYPES[type]
        return reader, data[padding:]
    if type <= _LONGEST_802_3_FRAME:  # then it is a length, and no type
        return llc, data
    raise UnreadablePacket("ARP packets" if type == _ARP else f"packets of EtherType {type:#06x}")


def by_udp_port(port: int, data: bytes) -> NextHeader | None:
    """None unless both the port and the first bytes are a tunnel's: a game may use any port."""
    if len(data) < _SMALLEST_TUNNELLED:
        return None
    if port in (4789, 8472) and data[:4] == b"\x08\0\0\0":  # VXLAN, and Linux's own port for it
        return ethernet, data[8:]
    if port in (4789, 8472) and data[0] == 0x88 and data[7] == 0:  # VXLAN with a group policy
        return ethernet, data[8:]
    if port == 6081 and data[0] < 0x40 and _number(data, 2) in _ETHER_TYPES:  # Geneve
        return by_ether_type(_number(data, 2), data[8 + data[0] * 4 :])
    if port == 2152 and data[0] >> 4 == 3 and data[1] == 0xFF:
        return gtp, data
    return None


def ethernet(data: bytes) -> NextHeader:
    return ether_type(data[12:])


def ether_type(data: bytes) -> NextHeader:
    return by_ether_type(_number(data, 0), data[2:])


def linux_cooked_2(data: bytes) -> NextHeader:
    return by_ether_type(_number(data, 0), data[20:])


def llc(data: bytes) -> NextHeader:
    if not data.startswith(b"\xaa\xaa\x03\0\0"):
        raise UnreadablePacket("LLC frames")
    return ether_type, data[6:]


def ppp(data: bytes) -> NextHeader:
    """RFC 1661. The address and control bytes may be left off, as may the protocol's first."""
    if data[0] in (0x0F, 0x8F):  # Cisco's HDLC shares a link type with PPP
        return ether_type, data[2:]
    data = data.removeprefix(b"\xff\x03")
    size = 1 if data[0] & 1 else 2
    protocol = int.from_bytes(data[:size])
    if protocol in (0x21, 0x57):
        return None, data[size:]
    if protocol in (0x281, 0x283):
        return mpls, data[size:]
    raise UnreadablePacket(f"packets of PPP protocol {protocol:#06x}")


def mpls(data: bytes) -> NextHeader:
    """RFC 3032. Nothing names what lies under the last label, so its first digit must tell."""
    is_last, rest = data[2] & 1, data[4:]
    if not is_last:
        return mpls, rest
    if rest[0] >> 4 in (4, 6):
        return None, rest
    has_control_word = rest[:2] == b"\0\0"  # RFC 4448
    return ethernet, rest[4:] if has_control_word else rest


def gre(data: bytes) -> NextHeader:
    """RFC 2784, 2890 and 2637. A checksum, key, sequence number or acknowledgement is 4 bytes."""
    flags, type = struct.unpack_from(">HH", data)
    rest = data[4 + 4 * (flags & 0xB080).bit_count() :]
    if type == 0x88BE:  # ERSPAN I, or II, which has sequence numbers and a header
        return ethernet, rest[8:] if flags & 0x1000 else rest
    if type == 0x22EB:  # ERSPAN III, whose last bit announces more
        return ethernet, rest[20:] if rest[11] & 1 else rest[12:]
    return by_ether_type(type, rest)


def gtp(data: bytes) -> NextHeader:
    """GTP-U, 3GPP TS 29.281. The last byte of each header tells whether an extension follows."""
    end = 12 if data[0] & 7 else 8
    while data[0] & 4 and data[end - 1]:
        end += 4 * max(1, data[end])
    return None, data[end:]


def wifi(data: bytes) -> NextHeader:
    """IEEE 802.11. Only a data frame that is not encrypted and holds one packet can be read."""
    kind, flags = data[0], data[1]
    size = 30 if flags & 3 == 3 else 24
    is_aggregate = False
    if kind & 0x80:  # with quality of service, and perhaps with high-throughput control
        is_aggregate = bool(data[size] & 0x80)
        size += 6 if flags & 0x80 else 2
    if kind & 0x4F != 0x08 or flags & 0x40 or is_aggregate:
        raise UnreadablePacket("Wi-Fi frames (link type 105) that are encrypted or no plain data")
    return llc, data[size:].lstrip(b"\0")  # a driver may pad the header


def radiotap(data: bytes) -> NextHeader:
    return wifi, data[_number(data, 2, "<H") :]


def ppi(data: bytes) -> NextHeader:
    return by_link_type(_number(data, 4, "<I"), data[_number(data, 2, "<H") :])


def pktap(data: bytes) -> NextHeader:
    """What macOS writes for `-i any`."""
    return by_link_type(_number(data, 8, "<I"), data[_number(data, 0, "<I") :])


def pflog(data: bytes) -> NextHeader:
    return None, data[_aligned(data[0]) :]


def nflog(data: bytes) -> NextHeader:
    """A list of attributes, in the byte order of the machine that wrote them."""
    order = "<" if data[6] else ">"  # the first one's type is small, and not 0
    start = 4
    while True:
        size, type = struct.unpack_from(f"{order}HH", data, start)
        if type == _NFLOG_PAYLOAD:
            return None, data[start + 4 : start + size]
        start += _aligned(max(size, 4))


def _number(data: bytes, offset: int, format: str = ">H") -> int:
    return int(struct.unpack_from(format, data, offset)[0])


def _aligned(size: int) -> int:
    return (size + 3) // 4 * 4


_ARP = 0x0806
_LONGEST_802_3_FRAME = 1500
_NFLOG_PAYLOAD = 9
_SMALLEST_TUNNELLED = 28

# In these tables, each reader comes with the number of bytes to skip before it.
_LINK_TYPES: dict[int, tuple[HeaderReader | None, int]] = {
    0: (None, 4),  # BSD loopback
    1: (ethernet, 0),
    9: (ppp, 0),
    12: (None, 0),  # raw IP, as are 14, 101, 228 and 229
    14: (None, 0),
    50: (ppp, 0),
    51: (ppp, 6),  # PPPoE
    101: (None, 0),
    104: (ether_type, 2),  # Cisco HDLC
    105: (wifi, 0),
    108: (None, 4),  # OpenBSD loopback
    109: (None, 12),  # OpenBSD IPsec
    113: (ether_type, 14),  # Linux cooked
    117: (pflog, 0),
    127: (radiotap, 0),
    149: (pktap, 0),
    166: (ppp, 2),  # pppd
    192: (ppi, 0),
    204: (ppp, 1),  # with a direction
    219: (mpls, 0),
    226: (None, 24),  # Solaris ipnet
    228: (None, 0),
    229: (None, 0),
    239: (nflog, 0),
    258: (pktap, 0),
    276: (linux_cooked_2, 0),
}
_ETHER_TYPES: dict[int, tuple[HeaderReader | None, int]] = {
    0x0800: (None, 0),
    0x6558: (ethernet, 0),  # bridged through a tunnel
    0x8100: (ether_type, 2),  # a VLAN tag, as are 0x88A8, 0x9100 and 0x9200
    0x86DD: (None, 0),
    0x880B: (ppp, 0),
    0x8847: (mpls, 0),
    0x8848: (mpls, 0),
    0x8864: (ppp, 6),  # PPPoE
    0x88A8: (ether_type, 2),
    0x88E7: (ethernet, 4),  # provider backbone bridges
    0x9100: (ether_type, 2),
    0x9200: (ether_type, 2),
}
