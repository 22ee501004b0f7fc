"""Through the real command."""

import json

import pytest

from tests.support.captures import holds

GRAMMAR = """
from construct import *
from midwire.grammar import Delimiter, LengthPrefix, define
Text = PascalString(Byte, "utf8")
Body = Switch(this.type, {1: Struct("user" / Text, "password" / Text), 2: Struct("text" / Text)})
"""
FRAMINGS = {
    'define(Struct("type" / Byte, "body" / Prefixed(VarInt, Body)))': (
        lambda data: data[:1] + bytes([len(data) - 1]) + data[1:]
    ),
    'define(Struct("type" / Byte, "body" / Body), framing=LengthPrefix(Int16ub))': (
        lambda data: len(data).to_bytes(2) + data
    ),
    'define(Struct("type" / Byte, "body" / Body), framing=Delimiter(b";"))': (
        lambda data: data + b";"
    ),
}


@pytest.mark.parametrize("definition", FRAMINGS, ids=["prefixed", "length", "delimiter"])
def test_a_hidden_message_leaves_the_rest_of_a_pcap_readable(cli, peers, definition):
    grammar, frame = cli.write("game.py", f"{GRAMMAR}protocol = {definition}"), FRAMINGS[definition]
    stream = frame(b"\1\3bob\x40sesame") + frame(b"\2\5hello") * 3
    server = peers.server()
    proxy = cli.proxy(str(grammar), server.port, "--record", "a.jsonl")
    client, upstream = server.meet(proxy)
    client.send(stream)
    upstream.expect(stream)
    proxy.stop()
    cli("convert", "a.jsonl", "a.pcapng")
    assert "sesame" in cli("show", "a.pcapng", "--protocol", grammar, "--reveal-secrets").stdout
    (cli.folder / "a.pcapng.secrets").unlink()
    assert not holds(cli.folder / "a.pcapng", b"sesame")
    assert cli("show", "a.pcapng", "--protocol", grammar).stdout.count("text='hello'") == 3


def test_a_selector_that_hid_nothing_is_named(cli, peers):
    server, pay = peers.server(), b'{"card":"4111"}\n'
    options = "--secret", "*.card", "--secret", "*.crad"
    proxy = cli.proxy("lines", server.port, "--quiet", "--record", "a.jsonl", *options)
    client, upstream = server.meet(proxy)
    client.send(pay)
    upstream.expect(pay)
    complaints = [
        proxy.stop().stderr.text,
        cli("decode", "lines", *options, input=pay.decode()).stderr,
        cli("show", "a.jsonl", *options).stderr,
        cli("convert", "a.jsonl", "b.jsonl", *options).stderr,
    ]
    for said in complaints:
        assert said.count("--secret *.crad never matched") == 1 and "*.card" not in said


def test_a_repeat_that_two_reads_split_is_in_neither_log_nor_capture(cli, peers):
    server = peers.server()
    proxy = cli.proxy("raw", server.port, "--record", "a.jsonl")
    client, upstream = server.meet(proxy)
    for piece in b"PASS swordfish\n", b"so sword", b"fish it is", b" pg://bob:carp", b"et@db":
        client.send(piece)
        upstream.expect(piece)
        proxy.stdout.wait_for(rf"\({len(piece)} B\)")
    log = proxy.stop().stdout.text
    assert "'so *****'" in log and "'**** it is'" in log and "bob:****'" in log
    assert not any(holds(cli.folder / "a.jsonl", part) for part in (b"sword", b"fish", b"carp"))


def test_show_knows_the_secrets_of_what_its_filters_leave_out(cli):
    said = [(1, "PASS swordfish\n"), (2, "is it swordfish? token="), (2, "abc "), (2, "later")]
    lines = [{"midwire": "capture", "version": 1, "protocol": "raw"}]
    for time, (conn, text) in enumerate(said):
        lines.append({"time": time, "conn": conn, "from": "client", "hex": text.encode().hex()})
    capture = cli.write("a.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    log = cli("show", capture, "--conn", 2, "--until", 2.5).stdout
    assert "is it *********?" in log and "'*** '" in log
