import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.frames import Opcode

from midwire.transports import LayerStack
from midwire.transports.http import HttpLayer
from midwire.transports.websocket import WebSocketLayer
from tests.support.websocket import ACCEPTED, REQUEST, frame, read_frame

POST = b"POST /login HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\n"
HEAD = b"HEAD / HTTP/1.1\r\nHost: a\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
CHALLENGE = b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n"
EXCHANGES = [
    ([("request", POST), ("body", b"GET ")], [("response", OK), ("body", b"ok")]),
    ([("request", HEAD)], [("response", OK)]),
    ([("request", POST), ("body", b"\x81\x80ab")], [("response", CHUNKED), ("body", b"0\r\n\r\n")]),
    ([("request", REQUEST)], [("response", CHALLENGE)]),
]


def read(peer, stream, step, requests=()):
    stack, packets = LayerStack(HttpLayer(peer, WebSocketLayer(peer, 100))), []
    for request in requests:
        stack.top.pack("request", request)
    for start in range(0, len(stream), step):
        stack.receive(stream[start : start + step])
        for kind, data in iter(stack.next_packet, None):
            if kind == "body" and packets[-1][0] == "body":
                data = packets.pop()[1] + data
            packets.append((kind, data))
        assert not stack.top.is_done
    return packets


@given(st.lists(st.sampled_from(EXCHANGES), max_size=4), st.integers(1, 400))
def test_any_request_may_be_the_upgrade_however_the_streams_are_cut(exchanges, step):
    asked = [*(packet for each in exchanges for packet in each[0]), ("request", REQUEST)]
    answered = [*(packet for each in exchanges for packet in each[1]), ("response", ACCEPTED)]
    requests = [data for kind, data in asked if kind == "request"]
    for peer, packets in ("client", asked), ("server", answered):
        stream = b"".join(data for _, data in packets)
        stream += frame(Opcode.TEXT, b"hi", mask=peer == "client")
        assert read(peer, stream, step, requests) == [*packets, ("text", b"hi")]


def test_what_is_not_http_after_a_first_request_is_passed_on():
    kinds = [kind for kind, _ in read("client", HEAD + b"\x00\x01", 100)]
    assert kinds == ["request", "error", "opaque"]


@pytest.mark.parametrize("protocol", ["websocket", "lines"])
def test_an_upgrade_after_a_login_is_relayed_recorded_and_replayed(cli, peers, protocol):
    server = peers.server()
    to = f"ws://127.0.0.1:{server.port}"

    def be_the_server():
        upstream = server.accept()
        assert upstream.read_until(b"\r\n\r\nuser").startswith(b"POST /login ")
        upstream.send(OK + b"ok")
        yield
        assert upstream.read_until(b"\r\n\r\n").startswith(b"GET /room")
        upstream.send(ACCEPTED + frame(Opcode.TEXT, b"hello"))
        yield
        assert read_frame(upstream).data == b"hi"
        upstream.close()

    def be_the_client(port, between=lambda: None):
        client = peers.connect(port)
        client.send(POST + b"user")
        between()
        client.expect(OK + b"ok")
        client.send(REQUEST)
        between()
        assert client.read_until(b"\r\n\r\n").startswith(b"HTTP/1.1 101")
        assert read_frame(client).data == b"hello"
        client.send(frame(Opcode.TEXT, b"hi", mask=True))
        between()
        client.read_all()
        client.close()

    proxy, steps = cli.proxy(protocol, to, "--record", "c.jsonl"), be_the_server()
    be_the_client(proxy.port, lambda: next(steps, None))
    proxy.stdout.wait_for(r"\(close\)")
    assert "text 2" in proxy.stop().stderr.text

    replay = cli.start("replay", "c.jsonl", "--to", to, "--check")
    list(be_the_server())
    assert replay.wait() == 0, replay.stderr.text
    replay = cli.start("replay", "c.jsonl", "--listen", "ws://127.0.0.1:0", "--check")
    be_the_client(int(replay.stderr.wait_for(r"listening on \S+:(\d+)")[1]))
    assert replay.wait() == 0, replay.stderr.text
