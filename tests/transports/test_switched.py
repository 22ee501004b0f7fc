import zlib

from hypothesis import given
from hypothesis import strategies as st

from midwire.grammar import Delimiter, Transform, Zlib
from midwire.transports import Framer, LayerStack
from midwire.transports.switched import start_decoding, start_encoding


class Counting(Transform):
    read = written = 0

    def decode(self, data):
        self.read += len(data)
        return bytes((byte - n) % 256 for n, byte in enumerate(data, self.read - len(data)))

    def encode(self, data):
        self.written += len(data)
        return bytes((byte + n) % 256 for n, byte in enumerate(data, self.written - len(data)))


def new_stack():
    return LayerStack(Framer(Delimiter(b"\n"), 1 << 20))


@given(
    st.permutations([b"zip\n", b"key\n", b"a\n", b"b" * 3000 + b"\n"]),
    st.integers(1, 200),
    st.booleans(),
)
def test_bytes_behind_a_switch_go_the_right_way_however_they_are_read(lines, step, is_outside):
    def switch(start, stack, line):
        if line == b"zip\n":
            start(stack, Zlib(), outermost=False)
        elif line == b"key\n":
            start(stack, Counting(), outermost=is_outside)

    lines, writer, reader, wire, cut = [*lines, b"end\n"], new_stack(), new_stack(), b"", []
    for line in lines:
        wire += writer.encode(line)
        switch(start_encoding, writer, line)
    for at in range(0, len(wire), step):
        reader.receive(wire[at : at + step])
        while packet := reader.next_packet():
            cut.append(packet[1])
            switch(start_decoding, reader, packet[1])
    assert cut == lines


def test_a_read_that_inflates_a_thousandfold_is_taken_in_portions():
    stack = new_stack()
    start_decoding(stack, Zlib(), outermost=False)
    stack.receive(zlib.compress((b"x" * 99_999 + b"\n") * 200))
    sizes = [0]
    while packet := stack.next_packet():
        sizes[-1] += len(packet[1])
        if packet[0] == "pause":
            sizes.append(0)
    assert sum(sizes) == 20_000_000
    assert max(sizes) < 3 << 20
