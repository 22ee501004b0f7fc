"""The stated limits of captures, just below and just above."""

import json

import dpkt
import pytest
from loguru import logger

from midwire import Event, Pipeline, UsageError, load_protocol
from midwire.capture import jsonl
from midwire.cli.summary import Summary
from tests.support.captures import said, story, write_lines
from tests.support.pcaps import CLIENT, SERVER, Talk, datagram, ip_packet, save
from tests.support.tetrinet import chat

A, B = chat("a"), chat("b")
pytestmark = pytest.mark.parametrize("over", [0, 1], ids=["at", "over"])


@pytest.fixture
def warnings():
    heard = []
    sink = logger.add(heard.append, level="WARNING", format="{message}")
    yield heard
    logger.remove(sink)


def save_timed(path, packets, snaplen=1 << 18):
    with path.open("wb") as file:
        writer = dpkt.pcap.Writer(file, snaplen=snaplen, linktype=101)
        for time, packet in packets:
            writer.writepkt(packet, 1_800_000_000 + time)
    return path


def refused(path):
    try:
        said(path, "tetrinet")
    except UsageError:
        return True
    return False


def test_a_line(tmp_path, monkeypatch, over):
    path = write_lines(tmp_path / "game.jsonl", [("client", chat("x" * 100))])
    longest = max(map(len, path.read_bytes().splitlines(keepends=True)))
    monkeypatch.setattr(jsonl, "LONGEST_LINE", longest - over)
    assert refused(path) == over


@pytest.mark.parametrize(("snaplen", "largest"), [(1 << 20, 1 << 20), (1 << 30, 16 << 20)])
def test_a_packet_under_a_large_snap_length(tmp_path, snaplen, largest, over):
    packet = Talk().segment("client", A).ljust(largest + over, b"\0")
    path = save_timed(tmp_path / "dump.pcap", [(0, packet)], snaplen)
    assert refused(path) == over
    path.unlink()


@pytest.mark.parametrize(("is_acknowledged", "seconds"), [(True, 2), (False, 120)])
def test_the_wait_for_a_missing_segment(tmp_path, is_acknowledged, seconds, over):
    talk = Talk()
    opening, late = talk.open(), talk.segment("client", A)
    packets = [*opening, talk.segment("client", B), *[talk.segment("server")] * is_acknowledged]
    then = seconds + (0.01 if over else -0.01)
    timed = [*((0, packet) for packet in packets), (then, opening[-1]), (then, late)]
    path = save_timed(tmp_path / "dump.pcap", timed)
    assert story(path, "tetrinet") == ["open", "gap" if over else A, B]


def test_bytes_that_wait_for_a_missing_segment(tmp_path, over):
    talk, size = Talk(), (32 << 10) - 200  # a segment counts for 200 bytes more
    opening, late = talk.open(), talk.segment("client", b"a")
    early = [talk.segment("client", bytes(size + extra)) for extra in [0] * 1023 + [over]]
    path = save(tmp_path / "dump.pcap", [*opening, *early, late])
    assert story(path, "raw").count("gap") == over
    path.unlink()


def test_packets_that_wait_for_a_fragment(tmp_path, warnings, over):
    whole = bytes(datagram(CLIENT, SERVER, b"payload"))
    heads = [
        ip_packet(CLIENT, SERVER, whole[:8], 17, id=number, _flags_offset=1 << 13)
        for number in range(1024 + over)
    ]
    tails = [ip_packet(CLIENT, SERVER, whole[8:], 17, id=n, _flags_offset=1) for n in (1, 0)]
    path = save(tmp_path / "dump.pcap", map(bytes, heads + tails))
    assert said(path, "raw") == [("client", b"payload")] * (2 - over)
    assert "lack a fragment" in warnings[-1]


def test_warnings_about_one_file(tmp_path, warnings, over):
    talks = [Talk((CLIENT[0], 50000 + number)) for number in range(20 + over)]
    path = save(tmp_path / "dump.pcap", [talk.segment("client", A) for talk in talks])
    assert len(said(path, "tetrinet")) == len(warnings) == 20 + over
    assert ("more faults than these" in warnings[-1]) == over


def test_rows_of_the_summary(over):
    pipeline, summary = Pipeline(load_protocol("tetrinet")), Summary()
    summary.start(pipeline)
    connections = [pipeline.new_connection() for _ in range(100 + over)]
    summary.observe([Event("open", connection, 0) for connection in connections])
    words = [b"word%d\xff" % number for number in range(200 + over)]
    summary.observe([connections[-1].read("server", "binary", word, 0) for word in words])
    counted, text = json.loads(summary.as_json()), summary.as_text()
    assert (counted["connections"], len(counted["by_conn"])) == (100 + over, 100)
    assert (counted["messages"], "(others)" in text, "and 1 more" in text) == (
        200 + over,
        over,
        over,
    )
