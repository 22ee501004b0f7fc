"""HTTP through the real command, with both peers driven by hand."""

import gzip
import json
import zlib

import pytest

from tests.support.websocket import REQUEST

GET = b"GET / HTTP/1.1\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\n"
POST = b"POST / HTTP/1.1\r\n"
JSON = b"Content-Type: application/json\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
GZIP = b"Content-Encoding: gzip\r\n"
EXPECT = b"Expect: 100-continue\r\n"
CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"


def sized(body):
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def chunks(*pieces):
    return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)


# Each is one connection. The client and the server speak in turn, and the other gets all of it.
UNTOUCHED = [
    [b"HEAD / HTTP/1.1\r\n\r\n", OK + JSON + b"Content-Length: 9\r\n\r\n", GET, OK + sized(b"a")],
    [GET, b"HTTP/1.1 204\r\n\r\n", GET, b"HTTP/1.1 304 Same\r\n" + CHUNKED, GET, OK + sized(b"")],
    [POST + EXPECT + b"Content-Length: 1\r\n\r\n", CONTINUE, b"a", OK + sized(b"")],
    [GET * 3000 + b"HEAD / HTTP/1.1\r\n\r\n", (OK + sized(b"a")) * 3000 + OK + CHUNKED, GET],
    [POST + sized(b"a") + b"\r\n", b"HTTP/1.1 404 No\nA b: c\n" + sized(b""), GET],
    [GET, OK + CHUNKED + chunks(b"data:\n\n"), b"", chunks(b"data:\n\n") + b"0\r\nA: b\r\n\r\n"],
    [GET, OK + JSON + CHUNKED + chunks(b"{}\n"), b"", chunks(b"{}\n")],
    [GET, OK + JSON + CHUNKED + b'002;x\r\n{"\r\n' + chunks(b'b" :1}') + b"0\r\nA: b\r\n\r\n"],
    [GET, OK + JSON + GZIP + sized(gzip.compress(b'{"b": 1}', 1))],
    [GET, OK + JSON + GZIP + sized(b"not gzip")],
    [b"GET / HTTP/1.1\r\nUpgrade: h2c\r\n\r\n", OK + sized(b""), GET, OK + sized(b"")],
    [b"GET / HTTP/1.1\r\nUpgrade: a\r\n\r\n", b"HTTP/1.1 101\r\nUpgrade: a\r\n\r\nhi", b"HI "],
    [b"CONNECT a:1 HTTP/1.1\r\n\r\n", OK + b"\r\n", b"\x16\x03", b"\x16\x03"],
    [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4", b"\0\0\0\4", b"GET "],
    [REQUEST, b"HTTP/1.1 403 No\r\n" + sized(b""), GET, OK + sized(b"")],
]


def test_what_nobody_edits_passes_as_it_is_and_at_once(cli, peers):
    server = peers.server()
    proxy = cli.proxy("websocket", f"http://127.0.0.1:{server.port}", "--keep-host")
    for turns in UNTOUCHED:
        client = peers.connect(proxy.port)
        client.send(turns[0])
        ends = client, server.accept()
        for turn, data in enumerate(turns):
            ends[turn % 2].send(data if turn else b"")
            ends[1 - turn % 2].expect(data)
    assert proxy.stop().stdout.text.count("b=1") == 2
    assert "warning" not in proxy.stderr.text


def exchange(peers, server, proxy, request, response=b""):
    client = peers.connect(proxy.port)
    client.send(request)
    upstream = server.accept()
    upstream.send(response)
    return client, upstream


def read_sized(peer):
    head = peer.read_until(b"\r\n\r\n")
    return peer.read(int(head.split(b"Content-Length: ")[1].split()[0]))


@pytest.mark.parametrize("protocol", ["websocket", "ribbon", "mine.py"])
def test_an_edited_body_is_right_for_its_length_and_coding(cli, peers, protocol):
    cli.write("mine.py", "from construct import *\nMove = Struct('x' / Byte)\n")
    server, body, edited = peers.server(), b'{"a": 1}', b'{"a": 1000}'
    rules = "--set", "http.a=1000", "--set", "http.value[0]=77", "--drop", "http[b=2]"
    proxy = cli.proxy(protocol, f"http://127.0.0.1:{server.port}", *rules, "--record", "c.jsonl")
    client, upstream = exchange(peers, server, proxy, POST + JSON + EXPECT + sized(body)[:-8])
    client.expect(CONTINUE)
    client.send(body)
    upstream.expect(POST + JSON + sized(edited))
    upstream.send(OK + JSON + GZIP + sized(gzip.compress(body)))
    assert gzip.decompress(read_sized(client)) == edited

    client.send(POST + JSON + CHUNKED + chunks(b"[", b"1]") + b"0\r\nA: b\r\n\r\n")
    upstream.expect(POST + JSON + CHUNKED + chunks(b"[77]") + b"0\r\nA: b\r\n\r\n")
    upstream.send(OK + JSON + sized(b'{"b": 2}'))
    client.expect(OK + JSON + sized(b""))

    client.send(GET)
    upstream.expect(GET)
    upstream.send(b"HTTP/1.0 200 OK\r\nContent-Encoding: deflate\r\n" + JSON + b"\r\n")
    upstream.send(zlib.compress(body))
    upstream.close()
    assert zlib.decompress(client.read_all().partition(b"\r\n\r\n")[2]) == edited
    assert "warning" not in proxy.stop().stderr.text
    if protocol == "websocket":
        cli("convert", "c.jsonl", "c.pcap")
        assert cli("show", "c.pcap", "--protocol", protocol).stdout.count("a=1000") == 3
        cli("convert", "c.jsonl", "c.har")
        entries = json.loads((cli.folder / "c.har").read_text())["log"]["entries"]
        assert [each["response"]["content"]["size"] for each in entries] == [11, 0, 11]


def test_bad_input_costs_its_connection_or_passes_unread(cli, peers):
    server = peers.server()
    proxy = cli.proxy("websocket", server.port, "--set", "*.a=2", "--max-message-size", 1000)
    bomb = OK + JSON + GZIP + sized(gzip.compress(b" " * 100_000))
    client, upstream = exchange(peers, server, proxy, GET)
    upstream.expect(GET)
    upstream.send(bomb)
    client.expect(bomb)
    proxy.stderr.wait_for("meets no rule or plugin, as it inflates to more than 1,000 bytes")
    client.send(POST + b"Content-Length: 4\r\n" + CHUNKED + b"0\r\n\r\n" + GET)
    assert client.read_all().startswith(b"HTTP/1.1 400 ")
    assert upstream.read_all() == b""
    proxy.stderr.wait_for("ambiguous: it has both Transfer-Encoding and Content-Length")


def test_a_download_is_logged_and_recorded_in_flat_memory(cli, peers):
    server, size = peers.server(), 24 << 20
    proxy = cli.proxy("websocket", server.port, "--record", "c.jsonl")
    client, upstream = exchange(peers, server, proxy, GET)
    upstream.expect(GET)
    before, response = proxy.peak_memory(), OK + JSON + sized(bytes(size))
    upstream.send_meanwhile(response)
    assert client.read(len(response)) == response
    assert proxy.peak_memory() - before < size * 2 // 3


def test_a_body_is_not_duplicated_into_the_next_exchange(cli, peers):
    server = peers.server()
    rules = cli.write("r.toml", '[[rule]]\nmatch = "*"\nduplicate = true')
    proxy = cli.proxy("websocket", server.port, "--keep-host", "--rules", rules)
    client, upstream = exchange(peers, server, proxy, (POST + JSON + sized(b"{}")) + GET)
    upstream.expect(POST + JSON + sized(b"{}") + GET)
    client.close()
    proxy.stdout.wait_for("duplicate does not apply to an HTTP body")
