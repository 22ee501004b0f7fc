"""Whatever lies around a segment is read through, or counted."""

import random
import shutil
import struct
import subprocess

import pytest

from midwire.capture.pcap.segments import MOST_HEADERS, segments
from midwire.capture.source import Source
from tests.support.captures import said
from tests.support.pcaps import CLIENT, SERVER, Talk, datagram, ip_packet, save

NEAR, FAR = ("192.0.2.1", 40000), ("192.0.2.2", 0)
GAME = [("client", b"question"), ("server", b"answer")]


def ethernet(type, payload):
    return bytes.fromhex("001b21000001001b21000002" + type) + payload


def pppoe(packet):
    return struct.pack(">HHH", 0x1100, 1, len(packet) + 2) + b"\0\x21" + packet


def in_ip(protocol, header, payload, near=NEAR, far=FAR):
    return bytes(ip_packet(near, far, bytes.fromhex(header) + payload, protocol))


def in_udp(port, header, payload):
    far = FAR[0], port
    return bytes(ip_packet(NEAR, far, datagram(NEAR, far, bytes.fromhex(header) + payload)))


def behind(header):
    return lambda packet: bytes.fromhex(header) + packet


def nflog(packet):
    head = bytes.fromhex("02000000" + "06000a0078000000")
    return head + struct.pack("<HH", 4 + len(packet), 9) + packet + bytes(-len(packet) % 4)


def pktap(packet):
    return struct.pack("<III", 108, 1, 1).ljust(108, b"\0") + ethernet("0800", packet)


WIFI = "88010000" + "02" * 18 + "0000" + "0000" + "aaaa030000000800"
WRAPPINGS = {
    "three VLANs": (1, lambda p: ethernet("9100000188a80002810000030800", p)),
    "PPPoE": (1, lambda p: ethernet("8864", pppoe(p))),
    "PPPoE in a VLAN": (1, lambda p: ethernet("810000078864", pppoe(p))),
    "two MPLS labels": (1, lambda p: ethernet("88470001004000020140", p)),
    "a pseudowire": (1, lambda p: ethernet("88470002014000000000", ethernet("0800", p))),
    "SNAP": (1, lambda p: ethernet(f"{len(p) + 8:04x}aaaa030000000800", p)),
    "IP in IP": (101, lambda p: in_ip(4, "", p)),
    "IP in IPv6": (101, lambda p: in_ip(4, "", p, ("fd00::1", 0), ("fd00::2", 0))),
    "AH": (101, lambda p: in_ip(51, "04040000" + "01" * 20, p)),
    "GRE": (101, lambda p: in_ip(47, "00000800", p)),
    "GRE with options": (101, lambda p: in_ip(47, "b0006558" + "00" * 12, ethernet("0800", p))),
    "ERSPAN": (101, lambda p: in_ip(47, "100088be0000000110" + "00" * 7, ethernet("0800", p))),
    "VXLAN": (101, lambda p: in_udp(4789, "0800000000000100", ethernet("0800", p))),
    "Geneve": (101, lambda p: in_udp(6081, "010065580000010000010100", ethernet("0800", p))),
    "GTP": (101, lambda p: in_udp(2152, f"34ff{len(p) + 8:04x}000000010000008501100100", p)),
    "PPP": (9, behind("ff030021")),
    "short PPP": (9, behind("21")),
    "Cisco HDLC": (104, behind("0f000800")),
    "Wi-Fi": (127, behind("0000080000000000" + WIFI)),
    "NFLOG": (239, nflog),
    "PKTAP": (258, pktap),
}


def game():
    talk = Talk()
    return [*talk.open(), *(talk.segment(*turn) for turn in GAME), *talk.close()]


def read(frames, link):
    source = Source(None, None, pytest.fail)
    return list(segments([(0.0, link, frame) for frame in frames], source)), source.left_out


@pytest.mark.parametrize("name", WRAPPINGS)
def test_it_is_read(tmp_path, name):
    link, wrap = WRAPPINGS[name]
    assert said(save(tmp_path / "a.pcap", map(wrap, game()), link), "raw") == GAME


@pytest.mark.skipif(not shutil.which("mergecap"), reason="there is no mergecap on PATH")
def test_wireshark_agrees_that_these_packets_are_right(tmp_path):
    talks = {name: Talk((CLIENT[0], 50000 + n)) for n, name in enumerate(WRAPPINGS)}
    paths = [
        save(tmp_path / name, [wrap(talks[name].segment("client", b"hi"))], link)
        for name, (link, wrap) in WRAPPINGS.items()
    ]
    subprocess.run(["mergecap", "-a", "-w", tmp_path / "all", *paths], check=True)
    command = ["tshark", "-r", tmp_path / "all", "-Tfields", "-e", "tcp.payload"]
    payloads = subprocess.check_output(command, text=True).splitlines()
    assert dict(zip(WRAPPINGS, payloads, strict=True)) == dict.fromkeys(WRAPPINGS, b"hi".hex())


@pytest.mark.parametrize("name", WRAPPINGS)
def test_a_damaged_packet_is_read_or_counted(name):
    link, wrap = WRAPPINGS[name]
    rng, whole = random.Random(1), wrap(game()[3])
    frames = [whole[:size] for size in range(len(whole))]
    for place in range(len(whole)):
        frames.append(whole[:place] + rng.randbytes(1) + whole[place + 1 :])
    for frame in frames:
        found, left_out = read([frame], link)
        assert len(found) + left_out.total() == 1


@pytest.mark.parametrize("over", [0, 1])
def test_the_most_headers(over):
    tags = MOST_HEADERS - 2 + over  # beside Ethernet and IP
    found, _ = read([ethernet("81000001" * tags + "0800", game()[3])], 1)
    assert len(found) == 1 - over


def test_a_game_on_a_tunnels_port_is_no_tunnel(tmp_path):
    assert said(save(tmp_path / "a", [in_udp(4789, "", b"x" * 50)]), "raw")[0][1] == b"x" * 50
    path = save(tmp_path / "b", [WRAPPINGS["VXLAN"][1](game()[3])])
    assert said(path, "raw", 4789)[0][1].startswith(b"\x08\0\0\0")


def test_what_is_left_out_is_counted_once_however_many_warnings_came_first(cli):
    joined_late = [Talk((CLIENT[0], 50001 + n), SERVER).segment("client", b"x") for n in range(25)]
    talk = Talk()
    reset = [*talk.open(), talk.segment("server", flags=4), talk.segment("client", b"late")]
    packets = [*joined_late, *reset, in_ip(50, "", bytes(20)), in_ip(50, "", bytes(20))]
    frames = [*(ethernet("0800", each) for each in packets), ethernet("8137", bytes(40))]
    errors = cli("show", save(cli.folder / "a.pcap", frames, link=1)).stderr
    (warning,) = [line for line in errors.splitlines() if "left out" in line]
    assert "IPsec packets (2)" in warning
    assert "packets of EtherType 0x8137 (1)" in warning
    assert "after their connection had ended (1)" in warning
