"""A replay speaks the ALPN protocol that its recording agreed on."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.command import PATIENCE
from tests.support.replays import as_server
from tests.support.tls import Credentials, secured


@pytest.fixture
def credentials(cli, peers):
    """They come with `game.jsonl`, whose client offered a, b and c, and whose server chose c."""
    credentials, server = Credentials(cli), peers.server()
    options = "--upstream-ca", credentials.ca, "--record", "game.jsonl"
    proxy = cli.proxy("words", f"tls://localhost:{server.port}", *options, listen="tls://0")
    with ThreadPoolExecutor() as pool:
        accepted = pool.submit(lambda: secured(peers, server.accept(), credentials.serving("c")))
        client = secured(peers, peers.connect(proxy.port), credentials.trusting_midwire("abc"), "a")
    client.send(b"hi\n")
    accepted.result().expect(b"hi\n")
    proxy.stop()
    return credentials


@pytest.mark.parametrize("command", [["replay"], ["fuzz", "--out", "out"]], ids=lambda x: x[0])
def test_a_server_is_offered_it(cli, peers, credentials, command):
    server = peers.server()
    to = f"tls://localhost:{server.port}"
    cli.start(*command, "game.jsonl", "--to", to, "--upstream-ca", credentials.ca)
    client = secured(peers, server.accept(), credentials.serving("abc"))
    assert client.socket.selected_alpn_protocol() == "c"


def test_a_client_is_given_it(cli, peers, credentials):
    replay = as_server(cli, "game.jsonl", "--timeout", PATIENCE, listen="tls://0")
    server = secured(peers, peers.connect(replay.port), credentials.trusting_midwire("abc"), "a")
    assert server.socket.selected_alpn_protocol() == "c"
