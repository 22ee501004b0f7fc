import pytest
from hypothesis import given
from hypothesis import strategies as st

from midwire.grammar import Delimiter, Framer


@given(
    st.text("ab\r\n").map(str.encode), st.sampled_from([b"\n", b"\r\n", b"aba"]), st.integers(1, 7)
)
def test_a_delimiter_is_found_however_the_stream_is_cut(stream, end, step):
    framer = Framer(Delimiter(end), 1 << 20)
    pieces = [stream[start : start + step] for start in range(0, len(stream), step)]
    packets = [packet for piece in pieces for packet in framer.feed(piece)] + framer.finish()
    *whole, rest = stream.split(end)
    assert packets == [("binary", each + end) for each in whole] + [("partial", rest)] * bool(rest)


def test_a_message_that_trickles_in_is_scanned_once():
    class Counting(bytearray):
        scanned = 0

        def find(self, needle, start):
            Counting.scanned += len(self) - start
            return super().find(needle, start)

    framer = Framer(Delimiter(b"\n"), 1 << 20)
    framer._buffer = Counting()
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
