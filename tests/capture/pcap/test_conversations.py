import gzip
import json
import random
import struct
from contextlib import suppress

import dpkt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midwire import UsageError
from midwire.capture import open_capture
from midwire.capture.pcap import conversations
from tests.support.captures import said, shown_messages, story
from tests.support.pcaps import CLIENT, SERVER, Talk, datagram, ip_packet, save
from tests.support.tetrinet import chat
from tests.support.websocket import frame

A, B, C = chat("a"), chat("b", 2), chat("c")
GAME = [("client", A), ("server", B), ("client", C)]
CLIENT6, SERVER6 = ("fd00::1", 50000), ("fd00::2", 31457)


def game(talk=None):
    talk = talk or Talk()
    return [*talk.open(), *(talk.segment(*turn) for turn in GAME), *talk.close()]


@pytest.fixture
def pcap(tmp_path):
    return lambda packets, **link: save(tmp_path / "dump.pcap", packets, **link)


def test_each_real_pcap_gives_exactly_its_messages(corpus):
    paths = sorted((corpus / "tetrinet/recordings").glob("*.pcap"))
    assert paths
    for path in paths:
        expected = map(json.loads, path.with_suffix(".jsonl").read_text().splitlines())
        capture = open_capture(path)
        assert capture.protocol.name == "tetrinet"
        assert [(m.connection.id - 1, m.sender, m.data.hex()) for m in capture.messages()] == [
            (line["conn"], line["from"], line["hex"]) for line in expected
        ]
        assert said(path.with_suffix(".jsonl"), "tetrinet") == said(path)
        assert not {"gap", "error"} & set(story(path))


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize(
    ("link", "header"),
    [
        (1, "00" * 12 + "{type}"),
        (1, "00" * 12 + "88a80001" + "81000002" + "{type}"),
        (113, "0000030400060000000000000000{type}"),
        (276, "{type}" + "00" * 18),
        (0, "1e000000"),
        (108, "00000002"),
        (101, ""),
    ],
)
def test_link_types(pcap, link, header, version):
    talk = Talk() if version == 4 else Talk(CLIENT6, SERVER6)
    header = bytes.fromhex(header.format(type="0800" if version == 4 else "86dd"))
    padded = [packet + bytes(6) for packet in game(talk)]
    assert said(pcap(padded, link=link, header=header), "tetrinet") == GAME


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.sampled_from([1000, 2**31 - 40, 2**32 - 40]))
def test_segments_may_be_cut_repeated_overlapped_and_shuffled(tmp_path_factory, seed, first):
    rng, talk = random.Random(seed), Talk(first=(first, first + 7))
    turns = [(rng.choice(["client", "server"]), chat("x" * rng.randrange(30))) for _ in range(12)]
    opening, packets = talk.open(), []
    for sender, data in turns:
        cut = rng.randrange(1, len(data))
        packets += talk.segment(sender, data[:cut]), talk.segment(sender, data[cut:])
        if rng.random() < 0.4:  # sent again, in one piece
            talk.next[sender] -= len(data)
            packets.append(talk.segment(sender, data))
    packets += talk.close() + rng.sample(packets, 4)
    rng.shuffle(packets)
    path = save(tmp_path_factory.getbasetemp() / "shuffled.pcap", opening + packets)
    assert said(path, "tetrinet") == turns
    assert "gap" not in story(path, "tetrinet")


def test_a_gap_is_reported_and_joins_nothing(cli, pcap):
    talk = Talk()
    opening = [*talk.open(), talk.segment("client", A + b"pline 1 pay ")]
    talk.segment("client", b"nothing\xffpline 1 to ")
    path = pcap([*opening, talk.segment("server", B), talk.segment("client", b"bob\xff" + C)])
    assert [each for each in story(path, "tetrinet") if each != B] == [
        *("open", A, b"pline 1 pay ", "gap", b"bob\xff", C)
    ]
    assert "19 bytes are missing" in cli("show", path, "--protocol", "tetrinet").stderr


def test_a_lost_last_segment_is_a_gap_too(pcap):
    talk = Talk()
    packets = [*talk.open(), talk.segment("client", A)]
    talk.segment("client", C)
    assert story(pcap([*packets, talk.segment("server")]), "tetrinet") == ["open", A, "gap"]


def test_what_the_snap_length_cut_is_a_gap(pcap):
    packets = [packet[:45] for packet in game()]
    assert story(pcap(packets), "tetrinet").count("gap") == 3


@pytest.mark.parametrize(("client", "server"), [(50000, 31457), (40000, 80), (44444, 55555)])
def test_a_capture_that_starts_mid_connection(pcap, client, server):
    talk = Talk((CLIENT[0], client), (SERVER[0], server))
    path = pcap([talk.segment("server", B), talk.segment("client", C)])
    assert said(path, "tetrinet") == GAME[1:]
    assert said(path, "tetrinet", port=client) == [("client", B), ("server", C)]


def test_ports_that_are_used_again_make_a_new_connection(pcap):
    unclosed = game(Talk(first=(70_000, 3)))[:-2]
    path = pcap(game() + unclosed + game(Talk(first=(9, 9))))
    numbers = [each.connection.id for each in open_capture(path, "tetrinet").messages()]
    assert numbers == [1, 1, 1, 2, 2, 2, 3, 3, 3]


def test_a_connection_that_was_never_answered_closes_at_a_time_of_the_capture(pcap):
    path = pcap(Talk(first=(9, 9)).open()[:1] + game())
    assert min(item.time for item in open_capture(path, "tetrinet")) == 1_800_000_000


@pytest.mark.parametrize(("count", "connections"), [(3, 3), (4, 8)])
def test_past_the_limit_of_open_connections_no_message_is_lost(
    pcap, monkeypatch, count, connections
):
    monkeypatch.setattr(conversations, "MOST_OPEN", 3)
    talks = [Talk((CLIENT[0], 50000 + number)) for number in range(count)]
    packets = [packet for talk in talks for packet in talk.open()]
    told = story(pcap(packets + [talk.segment("client", A) for talk in talks]), "tetrinet")
    assert (told.count("open"), told.count(A)) == (connections, count)


def test_a_packet_may_be_as_large_as_tcpdump_keeps(pcap):
    packets = game()
    packets[-1] = packets[-1].ljust(1 << 18, b"\0")
    assert said(pcap(packets, link=101, header=b""), "tetrinet") == GAME
    packets[-1] += b"\0"
    with pytest.raises(UsageError, match="a packet claims 262,145 bytes"):
        said(pcap(packets, link=101, header=b""), "tetrinet")


def test_all_that_lies_before_damage_is_given(pcap):
    path = pcap(game())
    path.write_bytes(path.read_bytes() + b"\xff" * 40)
    messages = open_capture(path, "tetrinet").messages()
    assert [next(messages).data for _ in GAME] == [A, B, C]
    with pytest.raises(UsageError, match="damaged"):
        next(messages)


def test_a_reset_ends_a_connection(pcap):
    talk = Talk()
    packets = [*talk.open(), talk.segment("client", A), talk.segment("server", flags=4)]
    assert story(pcap([*packets, packets[3]]), "tetrinet") == ["open", A, "reset", "close"]


def test_port_picks_connections(cli, pcap):
    path = pcap(game() + game(Talk(server=("10.0.0.2", 22)))[:4])
    assert len(shown_messages(cli, path)) == 4
    assert len(shown_messages(cli, path, "--port", 22)) == 1
    assert "no connection with port 23" in cli.refuses("show", path, "--port", 23)


def test_udp_in_fragments(pcap):
    big = bytes(range(256)) * 8
    whole = bytes(datagram(CLIENT, SERVER, big))
    pieces = [(1024, 0, whole[1024:]), (0, 1, whole[:1024])]
    packets = [
        ip_packet(CLIENT, SERVER, data, 17, id=7, _flags_offset=more << 13 | offset // 8)
        for offset, more, data in pieces
    ]
    packets += [
        ip_packet(CLIENT6, SERVER6, struct.pack(">BxHI", 17, offset | more, 7) + data, 44)
        for offset, more, data in pieces
    ]
    packets.append(ip_packet(SERVER, CLIENT, datagram(SERVER, CLIENT, b"")))
    path = pcap(map(bytes, packets))
    assert said(path) == [("client", big), ("client", big), ("server", b"")]
    assert open_capture(path).transport == "udp"


def test_websocket_that_is_joined_inside_a_frame_is_found_again(pcap):
    talk = Talk()
    frames = [b"\xf3\x02 the tail of a frame", frame(1, b"one"), frame(1, b"two")]
    path = pcap(talk.segment("server", data) for data in frames)
    assert said(path, "websocket") == [("server", b"one"), ("server", b"two")]


def test_tls_is_said_to_be_tls(cli, pcap):
    talk = Talk()
    path = pcap([*talk.open(), talk.segment("client", b"\x16\x03\x01\x00\x40\x01\x00" + bytes(62))])
    assert "it is TLS" in cli("show", path).stderr
    assert shown_messages(cli, path, "--protocol", "tetrinet") == []


def test_a_gzipped_pcap_without_an_extension(cli, pcap):
    path = cli.write("dump", gzip.compress(pcap(game()).read_bytes()))
    assert said(path) == GAME


def test_a_file_that_is_cut_short_gives_what_it_has(cli, pcap):
    path = pcap(game()[:6])
    path.write_bytes(path.read_bytes()[:-3])
    result = cli("show", path)
    assert "cut short" in result.stderr
    assert result.stdout.count("pline") == 2


def test_damage_is_told_with_its_place(cli, pcap):
    content = pcap(game()).read_bytes()
    damaged = cli.write("bad.pcap", content[:32] + b"\xff" * 4 + content[36:])
    assert "bad.pcap, byte 24: the file is damaged" in cli.refuses("show", damaged)
    assert "not a pcap" in cli.refuses("show", cli.write("text.pcap", "hello"))
    assert "no TCP or UDP" in cli.refuses("show", pcap([]))
    assert "link type 105" in cli.refuses("show", pcap(game(), link=105))


@settings(max_examples=150)
@given(st.integers(0, 2**32), st.booleans())
def test_any_damage_gives_messages_or_a_clear_error(tmp_path_factory, seed, is_pcapng):
    rng, path = random.Random(seed), tmp_path_factory.getbasetemp() / "damaged.pcap"
    with path.open("wb") as file:
        writer = (dpkt.pcapng if is_pcapng else dpkt.pcap).Writer(file, linktype=101)
        writer.writepkts((1.0, packet) for packet in game() + game(Talk(CLIENT6, SERVER6)))
    content = bytearray(path.read_bytes())
    for _ in range(rng.randint(1, 8)):
        content[rng.randrange(len(content))] = rng.choice([0, 1, 44, 255, rng.randrange(256)])
    path.write_bytes(content[: rng.choice([None, rng.randrange(len(content))])])
    with suppress(UsageError):
        assert sum(len(data) for _, data in said(path, "tetrinet")) < len(content)


def test_one_wrong_time_does_not_carry_over(tmp_path):
    times = [1.8e9, 1.8e9, 1.8e9, 1.9e9, 1.8e9 + 1, 1.8e9 + 2]
    with (tmp_path / "a.pcap").open("wb") as file:
        dpkt.pcap.Writer(file, linktype=101).writepkts(zip(times, game(), strict=False))
    assert [each.time for each in open_capture(tmp_path / "a.pcap").messages()] == times[3:]


def test_lines_of_text_are_not_taken_for_a_game(pcap):
    talk = Talk()
    packets = [*talk.open(), talk.segment("client", b"NICK bob\r\nJOIN #a\r\n")]
    assert open_capture(pcap(packets)).protocol.name == "raw"
