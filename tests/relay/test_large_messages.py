"""A large message is decoded and built aside, which only the other connections can tell."""

import json

import pytest

from midwire.pipeline.aside import LARGE_MESSAGE

GRAMMAR = """
import sys, threading
from construct import *
from midwire.grammar import LengthPrefix, define

released = threading.Event()

def wait_if_large(data, context):
    if data == b"go":
        released.set()
    elif len(data) > 100 and not released.is_set():
        print("decoding", file=sys.stderr, flush=True)
        released.wait()
    return data

Note = Struct("n" / Byte, "data" / ExprAdapter(GreedyBytes, wait_if_large, obj_))
protocol = define({"note": Note}, framing=LengthPrefix(Int32ub))
"""
PLUGIN = """
import threading
from midwire import on

@on("*")
def check(message):
    assert threading.current_thread() is threading.main_thread()
    if message.fields["n"] == 7:
        message.fields["n"] = 256
    elif message.fields["n"] == 8:
        message.fields["n"] = 9
        message.connection.close("enough")
"""
LARGE = bytes(LARGE_MESSAGE)


def note(number, data):
    return (len(data) + 1).to_bytes(4) + bytes([number]) + data


def test_others_go_on_and_its_own_direction_waits(cli, peers):
    server = peers.server()
    proxy = cli.proxy(cli.write("g.py", GRAMMAR), server.port, "--set", "note[n=1].n=2")
    (loud, loud_end), (quiet, quiet_end) = server.meet(proxy), server.meet(proxy)
    loud.send_meanwhile(note(0, b"before") + note(1, LARGE) + note(0, b"behind"))
    proxy.stderr.wait_for("decoding")
    loud_end.expect(note(0, b"before"))
    quiet.send(note(1, b"go"))
    quiet_end.expect(note(2, b"go"))
    loud_end.expect(note(2, LARGE) + note(0, b"behind"))
    proxy.stdout.wait_for(r"n=2 .* \(65,541 bytes in all\)  \[n: 1 -> 2 by override\]")


@pytest.mark.parametrize(("number", "sent"), [(7, 7), (8, 9)], ids=["refused", "closing"])
def test_a_handler_fares_as_with_a_small_one(cli, peers, number, sent):
    server = peers.server()
    grammar = cli.write("g.py", GRAMMAR + "released.set()")
    proxy = cli.proxy(grammar, server.port, "--plugin", cli.write("p.py", PLUGIN))
    client, upstream = server.meet(proxy)
    client.send_meanwhile(note(number, LARGE))
    upstream.expect(note(sent, LARGE))
    proxy.stop()
    assert ("left 'note' as it was" in proxy.stderr.text) == (number == sent)


@pytest.mark.parametrize("edit", [(), ("--set", "*.n=2"), ("--set", "*.note=none")], ids=repr)
def test_its_secrets_are_hidden_and_remembered(cli, peers, edit):
    server = peers.server()
    proxy = cli.proxy("json", server.port, "--format", "json", *edit)
    client, upstream = server.meet(proxy)
    rows = [{"pw_count": 1}] * 5000
    for text in "password=sesame", "it was sesame", "the end":
        client.send_meanwhile(json.dumps({"n": 1, "rows": rows, "note": text}).encode() + b"\n")
        upstream.read_until(b"\n")
    proxy.stop()
    assert [message["fields"]["rows"] for message in proxy.messages()] == [rows] * 3
    assert "sesame" not in proxy.stdout.text
