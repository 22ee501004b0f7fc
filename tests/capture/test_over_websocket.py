"""A protocol that is not WebSocket's own, recorded over ws://."""

import pytest
from websockets.sync.client import connect

from midwire.capture import open_capture
from tests.support.captures import said, shown_messages
from tests.support.websocket import serving

GRAMMAR = """
from construct import Byte, GreedyBytes, Struct
from midwire.grammar import define

protocol = define(Struct("kind" / Byte, "rest" / GreedyBytes))
"""
MESSAGES = [b'{"type": "a"}', b"two\nlines\n"]


@pytest.mark.parametrize("protocol", ["lines", "mine.py"])
def test_it_shows_converts_and_opens_again(cli, protocol):
    def echo(peer):
        for message in peer:
            peer.send(message)

    cli.write("mine.py", GRAMMAR)
    with serving(echo) as port:
        proxy = cli.proxy(protocol, f"ws://127.0.0.1:{port}", "--record", "a.jsonl")
        with connect(f"ws://127.0.0.1:{proxy.port}") as client:
            for data in MESSAGES:
                client.send(data.decode())
                client.recv()
        proxy.stdout.wait_for(r"\(close\)")
        log = proxy.stop().stdout.text
    assert cli("show", "a.jsonl").stdout == log
    for source, name in ("a.jsonl", "b.pcap"), ("b.pcap", "c.jsonl"), ("c.jsonl", "d.har"):
        cli("convert", source, name, "--protocol", protocol)
    grammar = cli.folder / protocol if protocol.endswith(".py") else protocol
    for name in "a.jsonl", "b.pcap", "c.jsonl", "d.har":
        assert open_capture(cli.folder / name, grammar).transport == "websocket"
        assert [data for _, data in said(cli.folder / name, grammar)][::2] == MESSAGES
    assert len(shown_messages(cli, "c.jsonl")) == 4
