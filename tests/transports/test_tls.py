import os
import socket
import ssl
import threading

import pytest
import trustme
from websockets.sync.client import connect

from midwire import Options
from midwire.transports.tls import Tls
from tests.support.peers import Peer
from tests.support.tetrinet import chat, newgame
from tests.support.websocket import serving


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


def server_context(authority, name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(context)
    return context


@pytest.fixture
def trusted(cli, authority):
    return "--upstream-ca", cli.write("upstream-ca.pem", authority.cert_pem.bytes())


def secured(peers, peer, context, name=None):
    wrapped = context.wrap_socket(peer.socket, server_side=name is None, server_hostname=name)
    return Peer(peers.enter_context(wrapped))


@pytest.mark.parametrize("name", ["localhost", "game.example"])
def test_every_connection_sends_and_verifies_the_upstreams_name(
    cli, peers, authority, trusted, name
):
    server, context, asked = peers.server(), server_context(authority, name), []
    context.sni_callback = lambda _, name, __: asked.append(name)
    options = [*trusted, "--set", "newgame.starting_level=10"]
    options += ["--upstream-name", name] * (name != "localhost")
    proxy = cli.proxy("tetrinet", f"tls://localhost:{server.port}", *options)
    for _ in range(2):
        client, upstream = server.meet(proxy)
        secured(peers, upstream, context).send(newgame())
        client.expect(newgame(10))
    assert asked == [name, name]


@pytest.mark.parametrize(("name", "with_ca"), [("localhost", False), ("other.example", True)])
def test_an_unverified_upstream_gets_nothing(cli, peers, authority, trusted, name, with_ca):
    server = peers.server()
    proxy = cli.proxy("tetrinet", f"tls://localhost:{server.port}", *trusted * with_ca)
    client, upstream = server.meet(proxy)
    with pytest.raises(OSError):
        secured(peers, upstream, server_context(authority, name))
    assert client.read_all() == b""
    assert proxy.stderr.wait_for("its certificate is not trusted")


def test_verification_can_be_switched_off(cli, peers, authority):
    server = peers.server()
    client, upstream = server.meet(
        cli.proxy("tetrinet", f"tls://localhost:{server.port}", "--insecure")
    )
    secured(peers, upstream, server_context(authority, "other.example")).send(chat("hi"))
    client.expect(chat("hi"))


def test_the_local_ca_is_made_once_and_kept_private(cli, peers):
    server, folder = peers.server(), cli.folder / "config" / "midwire"
    first = cli.proxy("tetrinet", server.port, listen="tls://127.0.0.1:0")
    assert f"SSL_CERT_FILE={folder / 'ca.pem'}" in first.stderr.text
    assert (folder / "ca-key.pem").stat().st_mode & 0o777 == 0o600
    assert "PRIVATE" not in (folder / "ca.pem").read_text()
    context = ssl.create_default_context(cafile=folder / "ca.pem")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    for proxy in first, cli.proxy("tetrinet", server.port, listen="tls://0"):
        for name in "localhost", "127.0.0.1":
            secured(peers, peers.connect(proxy.port), context, name).send(chat("hi"))
            server.accept().expect(chat("hi"))


def test_a_flood_and_a_half_close_pass_through_tls_on_both_legs(cli, peers, authority, trusted):
    own = cli.write(
        "own.pem", authority.issue_cert("localhost").private_key_and_cert_chain_pem.bytes()
    )
    server = peers.server()
    proxy = cli.proxy(
        "tetrinet", f"tls://localhost:{server.port}", *trusted, "--tls-cert", own, "-q"
    )
    context = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
    client = secured(peers, peers.connect(proxy.port), context, "localhost")
    upstream = secured(peers, server.accept(), server_context(authority, "localhost"))
    flood = chat(os.urandom(4000).hex()) * 2000

    def send_all():
        client.send(flood)
        socket.socket.shutdown(client.socket, socket.SHUT_WR)

    (sender := threading.Thread(target=send_all)).start()
    assert upstream.read_all() == flood
    sender.join()
    upstream.send(chat("pong"))
    client.expect(chat("pong"))


def test_websocket_over_tls_on_both_legs(cli, authority, trusted):
    def echo(connection):
        connection.send(connection.recv())

    with serving(echo, ssl=server_context(authority, "localhost")) as port:
        to = f"wss://localhost:{port}"
        proxy = cli.proxy("websocket", to, *trusted, "--set", "*.n=2", listen="wss://localhost:0")
        context = ssl.create_default_context(cafile=cli.folder / "config/midwire/ca.pem")
        with connect(f"wss://localhost:{proxy.port}", ssl=context, proxy=None) as client:
            client.send('{"n":1}')
            assert client.recv() == '{"n":2}'


def test_nothing_follows_the_handshake_unasked(cli, peers):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, listen="tls://0")
    context = ssl.create_default_context(cafile=cli.folder / "config/midwire/ca.pem")
    client = secured(peers, peers.connect(proxy.port), context, "localhost")
    server.accept().send(chat("hi"))
    client.expect(chat("hi"))
    assert (client.socket.version(), client.socket.session.has_ticket) == ("TLSv1.3", False)


def test_a_plain_client_of_a_tls_listener_costs_one_line(cli, peers):
    proxy = cli.proxy("tetrinet", peers.dead_port(), listen="tls://0")
    peers.connect(proxy.port).send(chat("hello there"))
    assert proxy.stderr.wait_for("connection 1: TLS failed")
    proxy.stop()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--to", "tls://localhost:9", "--upstream-ca", "absent.pem"], "no such file"),
        (["--to", "tls://localhost:9", "--upstream-ca", "junk.pem"], "PEM certificate"),
        (["--to", "localhost:9", "--upstream-ca", "junk.pem"], "tls://localhost:9"),
        (["--to", "localhost:9", "--tls-cert", "junk.pem"], "PEM certificate"),
        (["--to", "localhost:9", "--tls-key", "junk.pem"], "needs --tls-cert"),
    ],
)
def test_wrong_files_are_told_at_the_start(cli, options, complaint):
    cli.write("junk.pem", "junk")
    assert complaint in cli.refuses("run", "tetrinet", "--listen", "0", *options)


@pytest.mark.parametrize("name", ["game_server", "_a.b-.test.", "spiel.bücher.test"])
def test_the_certificate_is_good_for_a_name_that_dns_rules_frown_on(tmp_path, monkeypatch, name):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    tls = Tls(Options(upstream_ca=tmp_path / "midwire" / "ca.pem"))
    tls.prepare_to_serve(["a..b", "", "x" * 70, "fe80::1%lo", name])
    client, server = tls.client_layer(name), tls.server_layer()
    for _ in range(3):
        client.decode(server.encode(b""))
        server.decode(client.encode(b""))
    assert server.decode(client.encode(b"hi")) == b"hi"


@pytest.mark.parametrize("name", ["a..b", ".a", "x" * 70])
def test_a_name_that_tls_cannot_ask_for_is_refused(cli, name):
    addresses = "--listen", "tls://127.0.0.1:0", "--to", "tls://127.0.0.1:1"
    complaint = cli("run", "raw", *addresses, "--upstream-name", name, status=2).stderr
    assert "is not a host name that TLS can ask for" in complaint
