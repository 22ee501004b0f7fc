import zlib

from midwire.grammar import Delimiter
from midwire.transports import ByteLayer, Framer, LayerStack


class Zlib(ByteLayer):
    def __init__(self):
        self._stream = zlib.decompressobj()

    def decode(self, data):
        return self._stream.decompress(data)

    def encode(self, data):
        return zlib.compress(data)

    def take_unread(self):
        return self._stream.unused_data


def test_bytes_in_the_same_read_as_a_switch_go_the_new_way():
    stack = LayerStack(Framer(Delimiter(b"\n"), 100))
    stack.receive(b"compress\n" + zlib.compress(b"plain\n") + b"commas\na,b")
    assert stack.next_packet() == ("binary", b"compress\n")
    stack.add(Zlib())
    assert stack.next_packet() == ("binary", b"plain\n")
    assert zlib.decompress(stack.encode(b"out")) == b"out"
    stack.remove()
    assert stack.next_packet() == ("binary", b"commas\n")
    stack.replace_top(Framer(Delimiter(b","), 100))
    assert [stack.next_packet(), stack.next_packet()] == [("binary", b"a,"), None]
    assert stack.top.finish() == [("partial", b"b")]
