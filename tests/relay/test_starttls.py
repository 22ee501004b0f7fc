import contextlib
import socketserver
import ssl
import threading

import pytest
import trio
import trio.testing
from websockets.sync.client import connect

from midwire import Address, Options, Pipeline, load_protocol
from midwire.api import start_proxy
from midwire.relay.group import PipeGroup
from midwire.relay.lifetime import relay
from midwire.transports import Network, Stream
from tests.support.tls import Credentials, client_hello, secured
from tests.support.websocket import serving


@pytest.fixture
def credentials(cli):
    return Credentials(cli)


class Shouting(socketserver.StreamRequestHandler):
    """Answers each line in capitals, and speaks first once TLS has started."""

    rbufsize = 0
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            if self.rfile.readline() != b"starttls\n":
                return
            self.wfile.write(b"go\n")
            with self.server.context.wrap_socket(self.request, server_side=True) as sock:
                sock.sendall(b"welcome\n")
                with sock.makefile("rb") as lines:
                    for line in lines:
                        self.server.heard.append(line)
                        sock.sendall(line.upper())


@pytest.fixture
def server(credentials):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Shouting) as server:
        server.context, server.heard = credentials.serving(["b", "c"]), []
        server.port, server.daemon_threads = server.server_address[1], True
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def go_ahead(peers, port):
    client = peers.connect(port)
    client.send(b"starttls\n")
    client.expect(b"go\n")
    return client


def talk(peers, port, context, name="localhost", answer=b"SAY HI\n"):
    client = secured(peers, go_ahead(peers, port), context, name)
    client.expect(b"welcome\n")
    client.send(b"say hi\n")
    client.expect(answer)
    protocol = client.socket.selected_alpn_protocol()
    client.close()
    return protocol


@pytest.mark.parametrize("protocol", ["words", "raw"])
def test_by_default_it_passes_unread(cli, peers, credentials, server, protocol):
    proxy = cli.proxy(protocol, server.port, "--record", "tls.jsonl")
    talk(peers, proxy.port, credentials.trusting_server())
    assert proxy.stop().stderr.text.count("--starttls") == 1
    assert "would fit" not in proxy.stderr.text
    if protocol == "words":
        replay = cli("replay", "tls.jsonl", "--to", f"127.0.0.1:{server.port}", "--check", status=1)
        assert "record with --starttls" in replay.stdout + replay.stderr


def test_it_is_read_recorded_replayed_and_fuzzed(cli, peers, credentials, server):
    options = "--set", "client:say.args[0]=bye", "--record", "tls.jsonl"
    proxy = cli.proxy("words", server.port, *credentials.reading, *options)
    context = credentials.trusting_midwire(["a", "b"])
    assert talk(peers, proxy.port, context, "any.name.test", b"SAY BYE\n") == "b"
    proxy.stdout.wait_for("closed")
    assert "name=any.name.test alpn=b" in proxy.stop().stdout.text

    to = "--to", f"127.0.0.1:{server.port}", "--upstream-ca", credentials.ca
    cli("replay", "tls.jsonl", *to, "--check")
    assert server.heard == [b"say bye\n"] * 2
    cli("fuzz", "tls.jsonl", *to, "--only", "say.args", "--cases", 8, "--jobs", 1, "--out", "out")
    assert len(set(server.heard)) > 3

    replay = cli.start("replay", "tls.jsonl", "--listen", "0")
    port = int(replay.stderr.wait_for(r"listening on \S+:(\d+)")[1])
    assert talk(peers, port, context, answer=b"SAY BYE\n") == "b"
    assert replay.wait() == 0


def test_a_grammar_starts_it_with_no_option(cli, peers, credentials, server):
    grammar = cli.write(
        "secure.py",
        "from midwire.grammar import Delimiter, define\n"
        "from midwire.grammar.text import Words\n"
        "protocol = define([Words('starttls')], framing=Delimiter(b'\\n'))\n"
        "protocol.switch_after('starttls')(lambda message: message.connection.start_tls())\n",
    )
    proxy = cli.proxy(grammar, server.port, "--upstream-ca", credentials.ca)
    with pytest.raises(ssl.SSLCertVerificationError):  # the local CA is made when first needed
        talk(peers, proxy.port, credentials.trusting_server())
    talk(peers, proxy.port, credentials.trusting_midwire())
    assert "SAY HI" in proxy.stop().stdout.text


def test_a_client_certificate_from_python(peers, credentials, server):
    server.context.verify_mode = ssl.CERT_REQUIRED
    server.context.load_verify_locations(credentials.ca)
    files = {
        "upstream_ca": credentials.ca,
        "upstream_cert": credentials.client,
        "tls_cert": credentials.server,
    }
    with start_proxy("words", server.port, options=Options(starttls=True, **files)) as proxy:
        talk(peers, proxy.port, credentials.trusting_server())
    assert server.heard == [b"say hi\n"]


def test_a_hello_in_one_read_with_the_command(cli, peers, credentials, server):
    proxy = cli.proxy("words", server.port, *credentials.reading)
    client = peers.connect(proxy.port)
    client.send(b"starttls\n" + client_hello())
    client.expect(b"go\n\x16\x03\x03")


def test_each_bad_opening_costs_its_connection_and_one_line(cli, peers, credentials, server):
    proxy = cli.proxy("words", server.port, *credentials.reading)
    hello = client_hello()
    for opening, complaint in [
        (hello[:11] + b"\xff" * (len(hello) - 11), "is malformed"),
        (hello[:6] + b"\xff\xff\xff" + hello[9:], "is larger than"),
        (hello[:50], "closed during the TLS handshake"),
    ]:
        client = go_ahead(peers, proxy.port)
        client.send(opening)
        client.half_close()
        assert client.read_all() == b""
        proxy.stderr.wait_for(f"no TLS with the client: .*{complaint}")
    with pytest.raises(ssl.SSLCertVerificationError):
        talk(peers, proxy.port, credentials.trusting_server())
    proxy.stderr.wait_for("rejected midwire's certificate; .*SSL_CERT_FILE=")
    talk(peers, proxy.port, credentials.trusting_midwire())
    lines = proxy.stop().stderr.text
    assert [lines.count(f"connection {number}:") for number in range(1, 5)] == [1] * 4


def test_an_unverified_server_gets_nothing(cli, peers, credentials, server):
    proxy = cli.proxy("words", server.port, "--starttls")
    with pytest.raises(OSError):
        talk(peers, proxy.port, credentials.trusting_midwire())
    proxy.stderr.wait_for("no TLS with the server: its certificate is not trusted")


@pytest.mark.parametrize(("size", "silent"), [(50, "client"), (None, "server")])
def test_a_stalled_opening_ends_in_time(size, silent):
    pipeline = Pipeline(load_protocol("words"), Options(starttls=True, insecure=True))
    network = Network(pipeline.protocol, pipeline.options)
    connection = pipeline.new_connection(None, Address("localhost", 1))
    connection.server_name, reports = "localhost", []
    connection.report = lambda *report: reports.append(report)
    client, upstream = (network.client_peer(Stream(), connection) for _ in range(2))
    client.layers.receive(client_hello()[:size])
    clock = trio.testing.MockClock(autojump_threshold=0)
    trio.run(relay, PipeGroup(pipeline), connection, client, upstream, None, clock=clock)
    assert reports == [
        ("error", f"no TLS with the {silent}: its handshake did not finish within 10 s")
    ]


def test_a_tls_listener_mirrors_alpn_and_signs_for_the_name_asked(cli, peers, credentials):
    server = peers.server()
    to = f"tls://localhost:{server.port}"
    proxy = cli.proxy("words", to, "--upstream-ca", credentials.ca, listen="tls://127.0.0.1:0")
    accepting = threading.Thread(
        target=lambda: secured(peers, server.accept(), credentials.serving(["c", "b"]))
    )
    accepting.start()
    context = credentials.trusting_midwire(["a", "b", "c"])
    client = secured(peers, peers.connect(proxy.port), context, "game.test")
    accepting.join()
    assert client.socket.selected_alpn_protocol() == "c"


@pytest.mark.parametrize("is_read", [False, True])
def test_tls_in_place_of_a_websockets_first_request(cli, credentials, is_read):
    with serving(lambda socket: socket.send(socket.recv()), ssl=credentials.serving()) as port:
        proxy = cli.proxy("websocket", port, *(credentials.reading if is_read else ()))
        context = credentials.trusting_midwire() if is_read else credentials.trusting_server()
        with connect(f"wss://localhost:{proxy.port}", ssl=context, proxy=None) as client:
            client.send("marco")
            assert client.recv() == "marco"
    assert ("marco" in proxy.stop().stdout.text) == is_read
