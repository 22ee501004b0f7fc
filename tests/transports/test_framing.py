import pytest
from hypothesis import given
from hypothesis import strategies as st

from midwire.grammar import Delimiter
from midwire.transports import Framer


@given(
    st.text("ab\r\n").map(str.encode), st.sampled_from([b"\n", b"\r\n", b"aba"]), st.integers(1, 7)
)
def test_a_delimiter_is_found_however_the_stream_is_cut(stream, end, step):
    framer = Framer(Delimiter(end), 1 << 20)
    pieces = [stream[start : start + step] for start in range(0, len(stream), step)]
    packets = [packet for piece in pieces for packet in framer.feed(piece)] + framer.finish()
    *whole, rest = stream.split(end)
    assert packets == [("binary", each + end) for each in whole] + [("partial", rest)] * bool(rest)


@given(st.text("ab\r\n", min_size=9), st.sampled_from([b"\n", b"aba"]), st.integers(100, 400))
def test_long_reads_are_cut_as_short_ones_are(text, end, step):
    def cut(step):
        framer, stream = Framer(Delimiter(end), 1 << 20), text.encode() * 50
        pieces = [stream[start : start + step] for start in range(0, len(stream), step)]
        return [packet for piece in pieces for packet in framer.feed(piece)] + framer.finish()

    assert cut(step) == cut(3)


def test_a_delimiter_with_a_measure_of_its_own_is_asked_about_every_message():
    class Pairs(Delimiter):
        def measure(self, buffer, start, searched):
            first = super().measure(buffer, start, 0)
            return first + super().measure(buffer, start + first, 0)

    assert Framer(Pairs(b"\n"), 1 << 20).feed(b"a\nb\n" * 99) == [("binary", b"a\nb\n")] * 99


def test_the_limit_holds_inside_a_long_read():
    framer = Framer(Delimiter(b"\n"), 200)
    assert framer.feed(b"a\n" * 99 + b"b" * 200 + b"\n") == [("binary", b"a\n")] * 99
    assert "larger than 200 bytes" in str(framer.failure)


def test_a_message_that_trickles_in_is_scanned_once():
    class Counting(Delimiter):
        scanned = 0

        def measure(self, buffer, start, searched):
            Counting.scanned += len(buffer) - searched
            return super().measure(buffer, start, searched)

    framer = Framer(Counting(b"\n"), 1 << 20)
    assert not any(framer.feed(b"x") for _ in range(10_000))
    assert 10_000 <= Counting.scanned <= 20_000


@pytest.mark.parametrize("step", [1, 100])
def test_the_limit_is_exact_and_spares_earlier_messages(step):
    framer, stream = Framer(Delimiter(b"\n"), 4), b"abc\nabcd\n"
    packets = []
    for start in range(0, len(stream), step):
        packets += [] if framer.failure else framer.feed(stream[start : start + step])
    assert packets == [("binary", b"abc\n")]
    assert "larger than 4 bytes" in str(framer.failure)
