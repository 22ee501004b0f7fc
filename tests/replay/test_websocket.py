"""Replays over WebSocket, against the `websockets` library."""

import json

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.support import ribbon
from tests.support.command import PATIENCE
from tests.support.replays import as_server, transcript
from tests.support.websocket import serving

CHECKED = ("--check", "--timeout", PATIENCE)
REQUEST = (
    b"GET /play?room=7 HTTP/1.1\r\nHost: old.test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n"
    b"Sec-WebSocket-Extensions: permessage-deflate\r\nSec-WebSocket-Protocol: v2, v1\r\n"
    b"Cookie: sid=1\r\n\r\n"
)
RESPONSE = (
    b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\nSec-WebSocket-Protocol: v1\r\n"
    b"Sec-WebSocket-Extensions: permessage-deflate\r\nX-Room: 7\r\n\r\n"
)
HANDSHAKE = [("C", ("request", REQUEST)), ("S", ("response", RESPONSE))]
ABCD = [("C", b"A"), ("S", b"B"), ("C", b"C"), ("S", b"D")]
KICKED = ("close-frame", (4001).to_bytes(2) + b"kicked")


def recording(cli, *steps, protocol="websocket"):
    return transcript(cli, protocol, *steps, transport="websocket")


def call(replay, **options):
    return connect(f"ws://127.0.0.1:{replay.port}/", proxy=None, **options)


@pytest.mark.parametrize(
    ("handshake", "code", "status"), [(HANDSHAKE, 4001, 0), ([], 4001, 0), ([], 4002, 1)]
)
def test_as_the_client(cli, handshake, code, status):
    seen = []

    def serve(client):
        seen.extend([client.request, client.recv()])
        assert client.ping(b"there?").wait(PATIENCE)
        client.send(b"B")
        seen.append(client.recv())
        client.send(b"D")
        client.close(code, "kicked")

    capture = recording(cli, *handshake, *ABCD, ("S", KICKED))
    with serving(serve, subprotocols=["v1"] if handshake else None) as port:
        said = cli("replay", capture, "--to", f"ws://127.0.0.1:{port}", *CHECKED, status=status)
    request, *messages = seen
    assert messages == [b"A", b"C"]
    assert ("recorded 4001 'kicked', got 4002" in said.stderr) == bool(status)
    assert request.headers["Host"] == f"127.0.0.1:{port}"
    assert request.headers["Sec-WebSocket-Key"].encode() not in REQUEST
    if handshake:
        assert (request.path, request.headers["Cookie"]) == ("/play?room=7", "sid=1")


@pytest.mark.parametrize(
    ("handshake", "offer"), [(HANDSHAKE, ["v2", "v1"]), (HANDSHAKE, None), ([], None)]
)
def test_as_the_server(cli, handshake, offer):
    replay = as_server(
        cli, recording(cli, *handshake, *ABCD, ("S", KICKED), ("C", KICKED)), *CHECKED
    )
    with call(replay, subprotocols=offer) as client:
        assert client.subprotocol == (offer and "v1")
        assert ("X-Room" in client.response.headers) == bool(handshake)
        assert client.ping().wait(PATIENCE)
        for question, answer in (b"A", b"B"), (b"C", b"D"):
            client.send(question)
            assert client.recv(PATIENCE) == answer
        with pytest.raises(ConnectionClosed, match="4001"):
            client.recv(PATIENCE)
    assert replay.wait() == 0


def test_a_client_that_closes_early_gets_its_reply(cli):
    replay = as_server(cli, recording(cli, *HANDSHAKE, ("S", b"a"), ("S", b"b", 3600)), *CHECKED)
    with call(replay) as client:
        assert client.recv(PATIENCE) == b"a"
    assert client.close_code == 1000
    assert replay.wait() == 0


def test_a_refusal_is_replayed_and_is_a_difference_where_none_was_recorded(cli):
    refusal = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 6\r\n\r\n"
    steps = HANDSHAKE[0], ("S", ("response", refusal)), ("S", ("body", b"banned"))
    refusing = recording(cli, *steps).rename(cli.folder / "refusal.jsonl")
    with pytest.raises(InvalidStatus) as refused, call(as_server(cli, refusing)):
        pass
    assert refused.value.response.body == b"banned"
    to = f"127.0.0.1:{as_server(cli, refusing).port}"
    said = cli("replay", recording(cli, *HANDSHAKE, *ABCD), "--to", to, *CHECKED, status=1).stderr
    assert "got HTTP/1.1 403 Forbidden" in said
    assert "2 messages were not sent" in said


def test_ribbon_ids_are_mended_after_a_drop(cli):
    chats = [ribbon.standard(ribbon.chat(number)) for number in range(1, 5)]
    capture = recording(cli, ("S", ribbon.batch(*chats[:3])), ("S", chats[3]), protocol="ribbon")
    strict = ribbon.Strict()
    with call(as_server(cli, capture, "--drop", "chat[id=2]")) as client:
        for packet in client:
            strict.take(packet)
    assert strict.texts == ["line 1", "line 3", "line 4"]


@pytest.fixture
def migration(cli):
    """A recording, made through the proxy, of a client that is sent to a second server."""
    with ribbon.Upstream() as first, ribbon.Upstream() as second:
        proxy = cli.proxy("ribbon", f"ws://127.0.0.1:{first.port}", "--record", "moved.jsonl")
        link = first.meet(proxy)
        link.carry("server", ribbon.standard(ribbon.hello()))
        order = ribbon.standard(ribbon.migrate(1, f"ws://127.0.0.1:{second.port}/old"))
        endpoint = ribbon.messages_in(link.carry("server", order))[0]["data"]["endpoint"]
        link.close()
        link = second.meet_at(endpoint)
        link.carry("client", ribbon.standard(ribbon.resume()))
        link.carry("server", ribbon.standard(ribbon.chat(2)))
        link.close()
        proxy.stop()
    return "moved.jsonl"


def test_a_replayed_client_goes_where_the_live_server_sends_it(cli, migration):
    seen = []

    def second(client):
        seen.extend([client.request.path, *ribbon.messages_in(client.recv())])
        client.send(ribbon.standard(ribbon.chat(2)))
        list(client)

    def first(client):
        client.send(ribbon.standard(ribbon.hello()))
        client.send(ribbon.standard(ribbon.migrate(1, f"ws://127.0.0.1:{worker}/new")))
        list(client)

    with serving(second) as worker, serving(first) as port:
        cli(
            "replay",
            migration,
            "--to",
            f"127.0.0.1:{port}",
            *CHECKED,
            "--ignore",
            "migrate.data.endpoint",
        )
    assert seen == ["/new", ribbon.resume()]


def test_a_replayed_server_keeps_its_client_across_a_migration(cli, migration):
    replay = as_server(cli, migration, *CHECKED, "--format", "json")
    with call(replay) as client:
        client.recv(PATIENCE)
        endpoint = ribbon.messages_in(client.recv(PATIENCE))[0]["data"]["endpoint"]
    assert endpoint.startswith(f"ws://127.0.0.1:{replay.port}/")
    with connect(endpoint, proxy=None) as client:
        client.send(ribbon.standard(ribbon.resume()))
        assert ribbon.messages_in(client.recv(PATIENCE)) == [ribbon.chat(2)]
    assert replay.wait() == 0
    assert ribbon.RESUME_TOKEN not in json.dumps(replay.entries())
