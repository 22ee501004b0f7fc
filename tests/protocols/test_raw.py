import socket

from tests.support.command import PATIENCE

RULES = '[[rule]]\nmatch = "client:*"\nreplace = { "hex:00ff" = "edit" }\n'


def test_bytes_pass_and_patterns_are_replaced(cli, peers):
    server = peers.server()
    proxy = cli.proxy("raw", server.port, "--rules", cli.write("r.toml", RULES), "--format", "json")
    client, upstream = server.meet(proxy)
    client.send(b"a\x00\xffb")
    upstream.expect(b"aeditb")
    upstream.send(b"\x00\xff")
    client.expect(b"\x00\xff")
    assert proxy.stop().messages()[1]["fields"] == {"data": {"$bin": "00ff"}}


def test_a_datagram_is_a_message(cli, peers):
    server, client = (peers.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in "sc")
    server.bind(("127.0.0.1", 0))
    server.settimeout(PATIENCE)
    to = f"udp://127.0.0.1:{server.getsockname()[1]}"
    proxy = cli.proxy("raw", to, "--drop", "data[data=no]", "--set", "data[data=a].data=hex:01")
    for datagram in b"no", b"a", b"":
        client.sendto(datagram, ("127.0.0.1", proxy.port))
    assert [server.recv(10), server.recv(10)] == [b"\x01", b""]
    assert "(1 B) '\\x01'" in proxy.stop().stdout.text
