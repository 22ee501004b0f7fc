"""A secret reaches the peer, and appears in no output."""

import json

import pytest

from midwire import Pipeline, load_protocol
from tests.support import ribbon as r

SECRETS = [r.AUTH_TOKEN, r.RESUME_TOKEN, r.SOCKET_ID]
LOGIN = r.extracted(r.authorize())
BINS = {"command": "hello", "packets": [r.untagged(r.authorize()), r.untagged(r.resume())]}
TOKEN = r.untagged(r.AUTH_TOKEN)
CARRIERS = {
    "authorize": LOGIN,
    "hello": r.standard(r.hello()),
    "resume": r.untagged(r.resume()),
    "resent maps": r.standard({"command": "hello", "packets": [r.authorize(), r.resume()]}),
    "resent bins": r.untagged(BINS),
    "resent hello": r.untagged({"command": "hello", "packets": [r.untagged(BINS)]}),
    "resent buffer": r.standard(r.hello(r.as_buffer(LOGIN))),
    "very many resent": r.standard(r.hello(*[r.authorize()] * 300)),
    "batch": r.batch(r.PING, r.batch(LOGIN, r.buffer(r.standard(r.hello())))),
    "buffer": r.buffer(LOGIN),
    "buffer of non-bytes": r.standard({"type": "Buffer", "data": [*LOGIN, 256]}),
    "later session": r.standard({"command": "session", "data": {"tokenid": r.RESUME_TOKEN}}),
    "later login": r.standard(r.authorize() | {"command": "server.authorize"}),
    "json": json.dumps(r.authorize() | {"command": "server.authorize"}),
    "json buffer": json.dumps(r.as_buffer(LOGIN)),
    "cut json": json.dumps(r.authorize())[:-2],
    "cut json buffer": json.dumps(r.as_buffer(LOGIN))[:-2],
    "cut": LOGIN[:-2],
    "cut batch": r.batch(LOGIN, r.PING)[:-1],
    "cut buffer": r.buffer(LOGIN)[:-1],
    "trailing bytes": r.standard(r.chat(1)) + LOGIN,
    "false length": LOGIN.replace(b"\xa5token", b"\xa4token"),
    "damaged key": LOGIN.replace(b"\xa5token", b"\xa5t\xc1ken") + b"\0",
    "repeated key": b"\x83\xa7command\xa9authorize\xa4data\x81\xa5token" + TOKEN + b"\xa4data\x01",
    "unknown tag": b"\x01" + LOGIN,
    "msgpackr": b"\x45\xd4\x72\x40\x92\xa7command\xa5token\xa1a" + TOKEN,
    "msgpackr record": b"\x45\x40\xa1a" + TOKEN,
    "msgpackr record in a cut batch": r.batch(b"\x45\x40\xa1a" + TOKEN, r.PING)[:-1],
}


def spellings(secret):
    """Of its middle, so that part of a secret is found too."""
    data = secret.encode()[3:-3]
    numbers = [str(list(data))[1:-1], ",".join(map(str, data))]
    texts = [data.decode(), *numbers]
    return [*texts, *(text.encode().hex() for text in texts), data.hex(" ")[:17]]


def leaks(text):
    return [each for secret in SECRETS for each in spellings(secret) if each in text]


@pytest.mark.parametrize("style", [["--format", "json"], ["--verbose"]], ids=["json", "verbose"])
def test_no_output_holds_a_secret(cli, upstream, style):
    plugin = "from midwire import on\n@on('*')\ndef fail(message): raise ValueError(message.fields)"
    options = ["--record", "game.jsonl", "--plugin", cli.write("fail.py", plugin), *style]
    proxy = cli.proxy("ribbon", upstream.port, *options)
    for name, packet in CARRIERS.items():  # a connection each, which has seen no secret before
        assert upstream.meet(proxy).carry("client", packet) == packet, name
    proxy.stop()
    assert leaks(proxy.stdout.text + proxy.stderr.text) == []
    assert leaks((cli.folder / "game.jsonl").read_text()) == []
    assert leaks(cli("show", "game.jsonl", *style).stdout) == []
    revealed = cli("show", "game.jsonl", "--reveal-secrets", *style).stdout
    assert all(secret in revealed for secret in SECRETS)


@pytest.mark.parametrize("name", CARRIERS)
def test_what_is_stored_holds_no_secret(name):
    packet = CARRIERS[name]
    kind, data = ("text", packet.encode()) if isinstance(packet, str) else ("binary", packet)
    assert leaks(data.hex())
    message = Pipeline(load_protocol("ribbon")).new_connection().read("client", kind, data, 0)
    shown = message.redacted()
    assert leaks(f"{shown.data.hex()} {shown.original.hex()} {shown.view} {shown.error}") == []


@pytest.mark.parametrize("name", ["hello", "resume", "resent bins", "batch", "json"])
def test_a_packet_cut_or_struck_anywhere_gives_nothing_away(name):
    packet, pipeline = CARRIERS[name], Pipeline(load_protocol("ribbon"))
    kind, data = ("text", packet.encode()) if isinstance(packet, str) else ("binary", packet)
    for place in range(len(data)):
        for damaged in data[:place], data[:place] + data[place + 1 : -1]:
            shown = pipeline.new_connection().read("client", kind, damaged, 0).redacted()
            for part in shown.parts or [shown]:
                if part.error:
                    assert "made-up-" not in f"{part.data} {part.error}", place


def test_an_edit_neither_shows_nor_damages_a_secret(start, cli):
    edits = ["--set", "resume.resumetoken=another-token", "--set", "authorize.data.handling.arr=2"]
    proxy, link = start(*edits, "--drop", "chat", "--record", "game.jsonl")

    def login(number, arr):
        return r.authorize(number) | {"data": {"token": r.AUTH_TOKEN, "handling": {"arr": arr}}}

    def hello(*messages):
        return r.untagged({"command": "hello", "packets": list(map(r.untagged, messages))})

    sent = [r.standard(each) for each in (r.resume(), r.chat(1), login(2, 0))]
    assert link.flush("client", *sent, hello(r.chat(1), login(2, 0))) == [
        r.standard(r.resume() | {"resumetoken": "another-token"}),
        r.standard(login(1, 2)),
        hello(login(1, 2)),
    ]
    link.carry("server", r.standard({"command": "error", "data": f"bad token {r.AUTH_TOKEN}"}))
    output = proxy.stop().stdout.text + (cli.folder / "game.jsonl").read_text()
    assert leaks(output) == [] and "another-token" not in output
    [edited] = [each for each in proxy.messages() if each["name"] == "authorize"]
    assert edited["fields"]["data"] == {"token": "<hidden>", "handling": {"arr": 2}}


@pytest.mark.parametrize(
    "carrier",
    [r.authorize(), [r.untagged(r.resume())], r.as_buffer(r.standard(r.authorize())), r.hello()],
)
def test_a_huge_message_loses_only_its_secrets(carrier):
    fields = {"command": "x", "token": r.AUTH_TOKEN, "data": carrier, "cells": [[]] * 20_000}
    connection = Pipeline(load_protocol("ribbon")).new_connection()
    shown = connection.read("client", "binary", r.standard(fields), 0).redacted()
    assert shown.view | {"data": carrier} == fields | {"token": "<hidden>"}
    assert leaks(shown.data.hex()) == []
