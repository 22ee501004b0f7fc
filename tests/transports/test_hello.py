import pytest

from midwire.grammar import Delimiter, FixedSize
from midwire.transports import Framer
from midwire.transports.hello import HelloReader, Watching
from tests.support.tls import client_hello

HELLO = client_hello("game.test", ["a", "b"])


def watching(framing):
    framer = Framer(framing, 1 << 20)
    framer.tls_watch.watching = Watching.HELLO_PATIENTLY
    return framer


def in_records(message, size):
    pieces = [message[at : at + size] for at in range(0, len(message), size)]
    return b"".join(b"\x16\x03\x01" + len(piece).to_bytes(2) + piece for piece in pieces)


@pytest.mark.parametrize("framing", [Delimiter(b"\x01"), FixedSize(1), FixedSize(5000)])
def test_a_hello_that_trickles_in_is_never_cut(framing):
    framer = watching(framing)
    for byte in HELLO[:10]:
        assert framer.feed(bytes([byte])) == []
    framer.receive(HELLO[10:])
    assert framer.next_packet() == ("tls", b"")
    assert framer.take_unread() == HELLO


@pytest.mark.parametrize(
    "message",
    [
        b"\x16\x03\xff",
        b"\x16\x03\x01\x00\x05hello",
        b"\x16\x03\x01\x00\x06\x01\x00\x00\x02\x03\x03",
    ],
)
def test_a_message_that_begins_like_tls_is_a_message(message):
    assert watching(FixedSize(len(message))).feed(message) == [("binary", message)]


def test_a_message_too_short_to_tell_waits_only_once():
    framer = watching(FixedSize(2))
    assert framer.feed(b"\x16\x03") == []
    assert framer.release()
    assert framer.feed(b"") == framer.feed(b"\x16\x03") == [("binary", b"\x16\x03")]


@pytest.mark.parametrize("size", [1, 100, 16384])
def test_the_name_and_protocols_are_read_from_any_records(size):
    reader, data = HelloReader(), in_records(HELLO[5:], size)
    *early, hello = (reader.feed(bytes([byte])) for byte in data)
    assert not any(early)
    assert hello == (data, "game.test", ("a", "b"))


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"GET /", "does not speak it"),
        (b"\x16\x03\x01\xff\xff", "malformed"),
        (b"\x16\x03\x01\x00\x00", "malformed"),
        (in_records(b"\x01\x00\x00\x02\x03\x03", 9), "malformed"),
        (in_records(b"\x01\xff\xff\xff\x03\x03", 9), "larger than 65,536"),
        (in_records(b"\x01\x00\xff\x00" + bytes(20_000), 1), "larger than 65,536"),
    ],
    ids=range(6),
)
def test_a_bad_hello_is_refused(data, complaint):
    with pytest.raises(ConnectionError, match=complaint):
        HelloReader().feed(data)
