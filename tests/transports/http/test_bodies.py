import pytest

from midwire.transports.http import HttpLayer
from midwire.transports.websocket import WebSocketLayer

GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize("earlier", [b"", GET], ids=["first", "later"])
@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 4\r\n" + CHUNKED,
        b"Content-Length: 4\r\nContent-Length: 5\r\n\r\n",
        b"Content-Length: 4, 5\r\n\r\n",
        b"Content-Length: +4\r\n\r\n",
        b"Content-Length: -4\r\n\r\n",
        b"Content-Length: 0x4\r\n\r\n",
        b"Content-Length:\r\n\r\n",
        b"Content-Length : 4\r\n\r\n",
        b"A: b\rContent-Length: 4\r\n\r\n",
        b"A: b\r\n Content-Length: 4\r\n\r\n",
        b"Transfer-Encoding: xchunked\r\n\r\n",
        b"Transfer-Encoding: \x0bchunked\r\n\r\n",
        b"Transfer-Encoding:\r\n chunked\r\n\r\n",
        b"Transfer-Encoding: chunked, gzip\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n" + CHUNKED,
        CHUNKED + b"1\nx\r\n0\r\n\r\n",
        CHUNKED + b"1\r\nxx\r\n0\r\n\r\n",
        CHUNKED + b"0x1\r\nx\r\n0\r\n\r\n",
        CHUNKED + b"1" * 9000,
    ],
    ids=lambda rest: rest[:48].decode(),
)
def test_a_request_whose_end_is_not_certain_is_refused(earlier, rest):
    layer = HttpLayer("client", WebSocketLayer("client", 100))
    packets = layer.feed(earlier + b"POST / HTTP/1.1\r\n" + rest + GET)
    assert layer.failure
    assert len(packets) == bool(earlier) + rest.startswith(CHUNKED)
