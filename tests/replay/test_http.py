import pytest

from tests.support.command import PATIENCE
from tests.support.replays import as_server, transcript

GET = b"GET %b HTTP/1.1\r\nHost: a.test\r\n\r\n"
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"


@pytest.mark.parametrize(("path", "status"), [(b"/me?at=2", 0), (b"/you", 1)])
def test_a_replayed_server_edits_its_body_and_checks_the_request(cli, peers, path, status):
    steps = ("C", ("request", GET % b"/me?at=1")), ("S", ("response", HEAD % 7))
    capture = transcript(cli, "websocket", *steps, transport="websocket")
    with capture.open("a") as file:
        file.write('{"conn": 1, "from": "server", "kind": "content", "hex": "7b2261223a317d"}\n')
    replay = as_server(cli, capture, "--check", "--timeout", PATIENCE, "--set", "http.a=100")
    client = peers.connect(replay.port)
    client.send(GET % path)
    client.expect(HEAD % 9 + b'{"a":100}')
    client.close()
    assert replay.wait() == status, replay.stderr.text
    assert ("got GET /you" in replay.stderr.text) == bool(status)


@pytest.mark.parametrize("polls", ["recording", "client"])
def test_a_socket_io_client_that_polls_is_refused(cli, peers, polls):
    request = GET % b"/socket.io/?EIO=4&transport=polling"
    recorded = request if polls == "recording" else request.replace(b"polling", b"websocket")
    capture = transcript(cli, "socketio", ("C", ("request", recorded)), transport="websocket")
    if polls == "recording":
        assert "transports: " in cli("replay", capture, "--listen", 0, status=2).stderr
    else:
        replay = as_server(cli, capture)
        client = peers.connect(replay.port)
        client.send(request)
        assert client.read_until(b"transports: ").startswith(b"HTTP/1.1 400 ")
        replay.stderr.wait_for("cannot serve a Socket.IO client that polls")
