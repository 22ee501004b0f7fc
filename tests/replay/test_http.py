import gzip

import pytest

from tests.support.command import PATIENCE
from tests.support.replays import as_client, as_server, transcript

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


def response(body, *headers, status=b"200 OK", type=b"text/plain"):
    """Its head and its body. Any `headers` take the place of `Content-Length`."""
    lines = b"HTTP/1.1 " + status, b"Content-Type: " + type
    lines += headers or (b"Content-Length: %d" % len(body),)
    return b"\r\n".join((*lines, b"", b"")), body


def chunked(*pieces):
    return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in (*pieces, b""))


CHUNKED, GZIP = b"Transfer-Encoding: chunked", b"Content-Encoding: gzip"
HELLO, LARGE = response(b"hello"), bytes(1 << 20)
ANSWERS = {
    "in chunks": (HELLO, response(chunked(b"he", b"llo"), CHUNKED), ""),
    "gzipped": (HELLO, response(chunked(gzip.compress(b"hello")), CHUNKED, GZIP), ""),
    "until the close": (HELLO, response(b"hello", b"Connection: close"), ""),
    "a stream": (response(chunked(b"he")[:-5], CHUNKED), HELLO, ""),
    "status": (HELLO, response(b"no", status=b"404 Not Found"), "got HTTP/1.1 404"),
    "type": (HELLO, response(b"hello", type=b"text/html"), "was text/plain, and is text/html"),
    "body": (HELLO, response(b"hullo"), "GET /a: its body differs from byte 1 on"),
    "longer": (HELLO, response(b"hello!"), "had 5 bytes, and has 6"),
    "empty": (HELLO, response(b""), "had 5 bytes, and has 0"),
    "cut short": (HELLO, (HELLO[0], b"hel"), "had 5 bytes, and has 3"),
    "large": (response(LARGE + b"a"), response(LARGE + b"b"), "differs after byte 1,048,576"),
}


@pytest.mark.parametrize(("recorded", "live", "difference"), ANSWERS.values(), ids=ANSWERS)
def test_a_check_compares_status_type_and_body(cli, peers, recorded, live, difference):
    steps = [("S", each) for each in zip(("response", "body"), recorded, strict=True)]
    asked = "C", ("request", GET % b"/a")
    capture = transcript(cli, "websocket", asked, *steps, transport="websocket")
    replay, server = as_client(cli, peers, capture, "--check", "--timeout", PATIENCE, "--quiet")
    server.read_until(b"\r\n\r\n")
    server.send(b"".join(live))
    server.half_close()
    assert replay.wait() == bool(difference), replay.stderr.text
    assert difference in replay.stderr.text
    assert ("1 difference\n" if difference else "as recorded") in replay.stderr.text


def test_a_replayed_server_checks_a_form(cli, peers):
    post = b"POST /in HTTP/1.1\r\nHost: a.test\r\nContent-Length: 3\r\n\r\n"
    steps = ("C", ("request", post)), ("C", ("body", b"a=1")), ("S", ("response", response(b"")[0]))
    capture = transcript(cli, "websocket", *steps, transport="websocket")
    replay = as_server(cli, capture, "--check", "--timeout", PATIENCE)
    client = peers.connect(replay.port)
    client.send(post + b"a=2")
    client.read_all()
    client.close()
    assert replay.wait() == 1
    assert "POST /in: its body differs from byte 2 on" in replay.stderr.text
