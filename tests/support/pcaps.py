"""Packets built with dpkt's classes, which share no code with midwire's reading of them."""

import socket

import dpkt
from dpkt.tcp import TH_ACK, TH_FIN, TH_SYN

CLIENT, SERVER = ("10.0.0.1", 50000), ("10.0.0.2", 31457)


def ip_packet(source, target, payload, protocol=None, **fields):
    protocol = protocol or (6 if isinstance(payload, dpkt.tcp.TCP) else 17)
    if ":" in source[0]:
        src, dst = (socket.inet_pton(socket.AF_INET6, end[0]) for end in (source, target))
        return dpkt.ip6.IP6(src=src, dst=dst, nxt=protocol, plen=len(payload), data=payload)
    src, dst = (socket.inet_aton(end[0]) for end in (source, target))
    return dpkt.ip.IP(src=src, dst=dst, p=protocol, data=payload, **fields)


def datagram(source, target, data):
    return dpkt.udp.UDP(sport=source[1], dport=target[1], ulen=8 + len(data), data=data)


class Talk:
    """One TCP connection. Each method returns IP packets, for a test to lose or shuffle."""

    def __init__(self, client=CLIENT, server=SERVER, first=(1000, 5000)):
        self.ends = {"client": (client, server), "server": (server, client)}
        self.next = dict(zip(self.ends, first, strict=True))

    def segment(self, sender, data=b"", flags=TH_ACK):
        source, target = self.ends[sender]
        ack = self.next["server" if sender == "client" else "client"] if flags & TH_ACK else 0
        tcp = dpkt.tcp.TCP(sport=source[1], dport=target[1], flags=flags, data=data)
        tcp.seq, tcp.ack = self.next[sender] % 2**32, ack % 2**32
        self.next[sender] += len(data) + bool(flags & (TH_SYN | TH_FIN))
        return bytes(ip_packet(source, target, tcp))

    def open(self):
        return [
            self.segment("client", flags=TH_SYN),
            self.segment("server", flags=TH_SYN | TH_ACK),
            self.segment("client"),
        ]

    def close(self):
        return [self.segment(side, flags=TH_FIN | TH_ACK) for side in self.ends]


def save(path, packets, link=101, header=b""):
    with path.open("wb") as file:
        writer = dpkt.pcap.Writer(file, snaplen=1 << 18, linktype=link)
        for index, packet in enumerate(packets):
            writer.writepkt(header + packet, 1_800_000_000 + index / 1000)
    return path
