import json
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.frames import Frame, Opcode
from websockets.sync.client import connect

from midwire.transports.http import MAX_HEAD
from midwire.transports.websocket import WebSocketLayer
from tests.support.websocket import ACCEPTED, REQUEST, frame, read_frame, serving


@pytest.fixture
def wired(cli, peers):
    """A proxy between two hand-driven peers, with the request at the server."""

    def start(*options, request=REQUEST, path=""):
        server = peers.server()
        to = f"ws://127.0.0.1:{server.port}{path}"
        form = () if "--format" in options else ("--format", "json")
        proxy = cli.proxy("websocket", to, *form, *options)
        client = peers.connect(proxy.port)
        client.send(request)
        upstream = server.accept()
        start.request, start.port = upstream.read_until(b"\r\n\r\n"), server.port
        return proxy, client, upstream

    return start


@pytest.fixture
def upgraded(wired):
    def start(*options):
        proxy, client, upstream = wired(*options)
        upstream.send(ACCEPTED)
        client.expect(ACCEPTED)
        return proxy, client, upstream

    return start


def test_frames_may_share_a_segment_with_the_handshake(wired):
    proxy, client, upstream = wired(request=REQUEST + frame(Opcode.TEXT, b"yo", mask=True))
    assert read_frame(upstream) == Frame(Opcode.TEXT, b"yo")
    upstream.send(ACCEPTED + b"\x81\x02hi")
    client.expect(ACCEPTED + b"\x81\x02hi")
    assert [each["fields"] for each in proxy.stop().messages()] == [{"text": "yo"}, {"text": "hi"}]


def test_the_request_is_aimed_at_the_upstream_and_otherwise_kept(wired):
    extra = b"Cookie: sid=1\r\nX-Odd:  a\r\nSec-WebSocket-Protocol: v2, v1\r\n\r\n"
    request = REQUEST.removesuffix(b"\r\n") + extra
    _, client, upstream = wired(request=request)
    assert wired.request == request.replace(b"proxy.test", b"127.0.0.1:%d" % wired.port)
    cookies = b"Set-Cookie: a=1\r\nSet-Cookie: b=2\r\nSec-WebSocket-Protocol: v1\r\n\r\n"
    upstream.send(response := ACCEPTED.removesuffix(b"\r\n") + cookies)
    client.expect(response)


@pytest.mark.parametrize(
    ("path", "line"),
    [("", b"GET /room?id=1 "), ("/game", b"GET /game?id=1 "), ("/game?v=2", b"GET /game?v=2 ")],
)
def test_a_path_in_the_upstreams_url_replaces_the_clients(wired, path, line):
    wired(path=path)
    assert wired.request.startswith(line)
    assert b"protocol" not in wired.request.lower()


@pytest.mark.parametrize("options", [(), ("--format", "text", "-v")])
def test_the_handshakes_secrets_are_not_shown(wired, options):
    extra = b"Cookie: sid=SECRET1\r\nauthorization: Bearer\r\n SECRET2\r\nX-Api-Key: SECRET3\r\n"
    extra += b"Sec-WebSocket-Protocol: SECRET4\r\nReferer: http://a/?t=SECRET5\r\n\r\n"
    request = REQUEST.removesuffix(b"\r\n").replace(b"?id=1", b"/SECRET6aaaaaaaaaaaaaaaa?a=SECRET7")
    proxy, client, upstream = wired(*options, request=request + extra)
    assert wired.request.count(b"SECRET") == 7
    upstream.send(ACCEPTED.removesuffix(b"\r\n") + b"Set-Cookie: SECRET8\r\n\r\n")
    assert b"SECRET8" in client.read_until(b"\r\n\r\n")
    assert "GET /room/" in proxy.stop().stdout.text
    assert "SECRET" not in proxy.stdout.text + proxy.stderr.text


@pytest.mark.parametrize(
    "body",
    [b"Content-Length: 6\r\n\r\nbanned", b"Transfer-Encoding: chunked\r\n\r\n1\r\nb\r\n0\r\n\r\n"],
)
def test_a_refusal_arrives_whole_and_ends_the_connection(wired, body):
    _, client, upstream = wired()
    upstream.send(refusal := b"HTTP/1.1 403 Forbidden\r\nX-Why: you\r\n" + body)
    assert client.read_all() == refusal


def test_an_upstream_that_is_down_is_a_bad_gateway(cli, peers):
    proxy = cli.proxy("websocket", peers.dead_port())
    with pytest.raises(InvalidStatus, match="502"):
        connect(f"ws://127.0.0.1:{proxy.port}", proxy=None)


@pytest.mark.parametrize(
    ("opening", "complaint"),
    [
        (b"\x16\x03\x01", "looks like TLS"),
        (b"GET / HTTP/1.1\r\nCookie SECRET\r\n\r\n", "not valid HTTP"),
        (b"GET /" + b"a" * (MAX_HEAD - 5), "larger than 65,536 bytes"),
    ],
    ids=["tls", "header", "long"],
)
def test_a_bad_handshake_is_turned_away(cli, peers, opening, complaint):
    proxy = cli.proxy("websocket", peers.dead_port())
    client = peers.connect(proxy.port)
    client.send(opening)
    client.expect(b"HTTP/1.1 400")
    proxy.stderr.wait_for(complaint)
    assert "SECRET" not in proxy.stderr.text


def test_plugins_see_whole_messages_and_frames_leave_as_they_came(upgraded):
    proxy, client, upstream = upgraded()
    large = frame(Opcode.TEXT, b"x" * 20_000)
    for start in range(0, len(large), 7000):
        upstream.send(large[start : start + 7000])
        client.send(frame(Opcode.PONG, b"", mask=True))  # so that each piece is a read of its own
        read_frame(upstream)
    client.expect(large)
    first, ping = frame(Opcode.TEXT, b"ab", fin=False), frame(Opcode.PING, b"t=1")
    upstream.send(first + ping + frame(Opcode.CONT, b"c"))
    client.expect(ping + first + frame(Opcode.CONT, b"c"))
    assert [each["fields"]["text"] for each in proxy.stop().messages()] == ["x" * 20_000, "abc"]


def test_an_empty_message_is_forwarded_shown_and_injected(cli, upgraded):
    source = "from midwire import on\n@on('*')\ndef f(m): m.connection.send_to_client(b'')"
    proxy, client, upstream = upgraded("--plugin", cli.write("plugin.py", source))
    upstream.send(b"\x81\x00")
    client.expect(b"\x82\x00\x81\x00")
    assert len(proxy.stop().messages()) == 2


def test_the_proxy_neither_answers_nor_adds_pings(upgraded):
    _, client, upstream = upgraded()
    upstream.send(frame(Opcode.PING, b"t=1"))
    client.expect(frame(Opcode.PING, b"t=1"))
    client.send(frame(Opcode.TEXT, b"before", mask=True) + frame(Opcode.PONG, b"t=1", mask=True))
    client.half_close()
    assert read_frame(upstream) == Frame(Opcode.TEXT, b"before")
    assert read_frame(upstream) == Frame(Opcode.PONG, b"t=1")
    assert upstream.read_all() == b""


def test_invalid_utf8_is_forwarded_and_flagged(upgraded):
    proxy, client, upstream = upgraded()
    upstream.send(b"\x81\x02\xff\xd8")
    client.expect(b"\x81\x02\xff\xd8")
    (message,) = proxy.stop().messages()
    assert message["hex"] == "ffd8"


@pytest.mark.parametrize("bad", [b"\xc1\x01a", b"\x83\x00", b"\x80\x01a", b"\x81\x81abcde"])
def test_a_malformed_frame_is_passed_on_and_told(upgraded, bad):
    proxy, client, upstream = upgraded()
    upstream.send(b"\x81\x01a" + bad + b"\x81\x01b")
    client.expect(b"\x81\x01a" + bad + b"\x81\x01b")
    assert proxy.stderr.wait_for("malformed WebSocket frame")


@pytest.mark.parametrize(
    ("last_words", "code", "reason"),
    [(b"\x88\x08\x0f\xa1kicked", 4001, "kicked"), (b"\x88\x00", 1005, ""), (b"", 1006, "")],
)
def test_close_codes_arrive_as_they_were_sent(cli, last_words, code, reason):
    def leave(connection):
        connection.recv()
        connection.socket.sendall(last_words)
        connection.close_socket()

    with serving(leave) as port:
        proxy = cli.proxy("websocket", port)
        with connect(f"ws://127.0.0.1:{proxy.port}", proxy=None) as client:
            client.send("hi")
            with pytest.raises(ConnectionClosed):
                client.recv()
    assert (client.close_code, client.close_reason) == (code, reason)


def test_a_client_that_offers_deflate_survives_edits_and_drops(cli):
    rules = '[[rule]]\nmatch = "*"\nnth = 1\nset.n = 2\n[[rule]]\nmatch = "*"\nnth = 2\ndrop = true'

    def echo(connection):
        for message in connection:
            connection.send(message)

    with serving(echo, subprotocols=["v1"]) as port:
        proxy = cli.proxy(
            "websocket", port, "--rules", cli.write("r.toml", rules.replace("*", "client:*"))
        )
        url = f"ws://127.0.0.1:{proxy.port}"
        with connect(url, compression="deflate", subprotocols=["v2", "v1"], proxy=None) as client:
            for _ in range(3):
                client.send('{"n": 1}')
            assert [json.loads(client.recv()) for _ in range(2)] == [{"n": 2}, {"n": 1}]
            assert client.subprotocol == "v1"


ENDLESS = frame(Opcode.TEXT, b"", fin=False) + frame(Opcode.CONT, b"x" * 1000, fin=False) * 2000


@pytest.mark.parametrize(
    "flood", [frame(Opcode.TEXT, bytes(4 << 20)), ENDLESS], ids=["large", "endless"]
)
def test_a_message_past_the_limit_closes_its_connection_with_1009(upgraded, flood):
    proxy, client, upstream = upgraded("--max-message-size", "1m")
    upstream.send_meanwhile(flood)
    for peer in client, upstream:
        assert read_frame(peer).data[:2] == (1009).to_bytes(2)
    assert proxy.stderr.wait_for("larger than 1,048,576 bytes")


def test_inflation_stops_at_the_limit():
    deflater = zlib.compressobj(wbits=-15)
    bomb = deflater.compress(bytes(32 << 20)) + deflater.flush(zlib.Z_SYNC_FLUSH)
    framer = WebSocketLayer("server", 1 << 20, inflate=True)
    assert framer.feed(b"\xc2" + frame(Opcode.BINARY, bomb[:-4])[1:]) == []
    assert "larger than" in str(framer.failure)


def framed(stream, peer, step, limit=1 << 20):
    framer, packets = WebSocketLayer(peer, limit), []
    for start in range(0, len(stream), step):
        packets += [] if framer.failure else framer.feed(stream[start : start + step])
    packets += [] if framer.failure else framer.finish()
    unread = b"".join(data for kind, data in packets if kind == "opaque")
    return [packet for packet in packets if packet[0] != "opaque"], unread, str(framer.failure)


@given(st.binary(), st.integers(1, 5), st.sampled_from(["client", "server"]))
def test_any_bytes_are_framed_alike_however_they_are_cut(stream, step, peer):
    assert framed(stream, peer, step) == framed(stream, peer, len(stream) + 1)


FRAMES = st.tuples(
    st.sampled_from([Opcode.TEXT, Opcode.BINARY, Opcode.BINARY, Opcode.CONT, Opcode.PING]),
    st.sampled_from([0, 1, 125, 126, 300, 301]),
    st.sampled_from([True] * 5 + [False]),
    st.sampled_from([True] * 9 + [False]),
)


@given(st.lists(FRAMES, max_size=8), st.integers(5, 2000), st.sampled_from(["client", "server"]))
def test_whole_frames_are_read_as_those_that_trickle_in(frames, step, peer):
    stream = b"".join(
        Frame(Opcode.BINARY, bytes(range(256)).ljust(size)[:size], fin)
        .serialize(mask=(peer == "client") == is_masked_rightly)
        .replace(bytes([0x80 * fin | Opcode.BINARY]), bytes([0x80 * fin | opcode]), 1)
        for opcode, size, fin, is_masked_rightly in frames
    )
    assert framed(stream, peer, step, limit=300) == framed(stream, peer, 1, limit=300)


def test_fragments_that_never_end_are_passed_on_with_the_end_of_the_stream(upgraded):
    _, client, upstream = upgraded()
    upstream.send(unfinished := frame(Opcode.TEXT, b"ab", fin=False) + b"\x80\x05c")
    upstream.close()
    assert client.read_all() == unfinished


def test_a_token_of_the_url_is_hidden_where_the_server_repeats_it(wired):
    proxy, client, upstream = wired(request=REQUEST.replace(b"id=1", b"token=SECRET%2B1"))
    upstream.send(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 12\r\n\r\nbad SECRET+1")
    assert client.read_all().endswith(b"SECRET+1")
    assert "'bad ********'" in proxy.stop().stdout.text


def test_nothing_is_injected_ahead_of_the_servers_response(cli, wired):
    source = "from midwire import on\n@on('*')\ndef f(m): m.connection.send_to_client(b'early')"
    request = REQUEST + frame(Opcode.TEXT, b"yo", mask=True)
    proxy, client, upstream = wired("--plugin", cli.write("plugin.py", source), request=request)
    proxy.stderr.wait_for("has not finished its WebSocket handshake")
    upstream.send(ACCEPTED)
    client.expect(ACCEPTED)


@given(st.lists(st.tuples(st.sampled_from([0, 125, 126, 65535, 65536]), st.booleans()), max_size=3))
def test_frames_are_read_as_websockets_writes_them(frames):
    for size, is_masked in frames:
        data = bytes(range(256)) * 257
        layer = WebSocketLayer("client" if is_masked else "server", 1 << 20)
        wire = frame(Opcode.BINARY, data[:size], mask=is_masked)
        ((kind, payload),) = layer.feed(wire[:3]) + layer.feed(wire[3:])
        assert (kind, payload, layer.as_it_came(payload)) == ("binary", data[:size], wire)
        assert layer.buffered == 0


def test_no_fragment_is_sent_after_the_close_frame(upgraded):
    _, client, upstream = upgraded()
    upstream.send(frames := frame(Opcode.TEXT, b"par", fin=False) + frame(Opcode.CLOSE, b""))
    upstream.close()
    assert client.read_all() == frames


@pytest.mark.parametrize(
    ("protocol", "edit", "sent", "received"),
    [
        ("lines", "*.n=2", '{"type":"a","n":1}', '{"type":"a","n":2}'),
        ("raw", "data.data=b", b"a", b"b"),
        ("tetrinet", "lvl.level=9", b"lvl 1 2\xff", b"lvl 1 9\xff"),
    ],
)
def test_any_protocol_runs_over_websocket(cli, protocol, edit, sent, received):
    with serving(lambda connection: connection.send(connection.recv())) as port:
        proxy = cli.proxy(protocol, f"ws://127.0.0.1:{port}", "--set", edit)
        with connect(f"ws://127.0.0.1:{proxy.port}", proxy=None) as client:
            client.send(sent)
            assert client.recv() == received
