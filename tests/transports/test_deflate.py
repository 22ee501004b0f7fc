import zlib

from hypothesis import given
from hypothesis import strategies as st
from websockets.frames import Opcode

from midwire.transports.websocket import WebSocketLayer
from tests.support.websocket import frame

TEXTS = st.sampled_from([b"", b"one", b"two " * 30, b"one two " * 9])
ENDINGS = st.sampled_from(["flush", "final", "final and zero"])


@given(st.lists(st.tuples(TEXTS, ENDINGS, st.booleans()), max_size=6))
def test_messages_may_end_in_a_final_block_and_still_refer_to_earlier_ones(messages):
    stream, history, deflater = b"", b"", zlib.compressobj(wbits=-15)
    for text, ending, is_fragmented in messages:
        data, history = deflater.compress(text), history + text
        if ending == "flush":
            data = (data + deflater.flush(zlib.Z_SYNC_FLUSH))[:-4] or b"\0"
        else:
            data += deflater.flush() + (b"\0" if ending == "final and zero" else b"")
            deflater = zlib.compressobj(wbits=-15, zdict=history)
        first = frame(Opcode.BINARY, data[:2] if is_fragmented else data, fin=not is_fragmented)
        stream += bytes([first[0] | 0x40]) + first[1:]
        stream += frame(Opcode.CONT, data[2:]) if is_fragmented else b""
    packets = WebSocketLayer("server", 1000, inflate=True).feed(stream)
    assert packets == [("binary", text) for text, _, _ in messages]
