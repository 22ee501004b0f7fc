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
