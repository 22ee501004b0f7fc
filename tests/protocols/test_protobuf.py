"""The protocol `protobuf`, through the real command."""

import json
import shutil
import socket

import pytest
from websockets.sync.client import connect

from midwire import Options, UsageError, load_protocol
from midwire.api import start_proxy
from midwire.capture import open_capture
from midwire.fuzzing.mutate.mutation import mutate
from midwire.fuzzing.mutate.mutators import mutations_of
from midwire.grammar.protobuf.wire import write_varint
from midwire.testing import Conversation
from tests.support.command import PATIENCE
from tests.support.protobuf import GAME, SCHEMAS, packet, parse_packet
from tests.support.websocket import serving

SCHEMA = ("--proto", GAME, "--type", "Packet")
FRAMED = (*SCHEMA, "--framing", "varint")
MOVE = packet(seq=2**63 + 1, move={"to": {"x": -3}, "mode": "RUNNING"})
FASTER = packet(seq=2**63 + 1, move={"to": {"x": -3}, "speed": 300, "mode": "RUNNING"})
LOGIN = packet(login={"name": "ann", "password": "hunter2hunter2", "pin": 987654})


def delimited(*messages):
    return b"".join(write_varint(len(message)) + message for message in messages)


def test_over_tcp_a_zero_is_set_and_a_bad_message_is_forwarded(cli, peers):
    server = peers.server()
    rules = "--set", "move.speed=300", "--drop", "chat_line[value=spam]"
    proxy = cli.proxy("protobuf", server.port, *FRAMED, *rules, "--format", "json")
    client, upstream = server.meet(proxy)
    client.send(delimited(packet(chatLine="spam"), b"\x1a\x7f", b"", MOVE))
    upstream.expect(delimited(b"\x1a\x7f", b"", FASTER))
    _, bad, empty, move = proxy.stop().messages()
    assert (bad["name"], empty["name"], move["name"]) == ("move", "packet", "move")
    assert "claims a size of 127" in json.dumps(bad)
    assert (move["fields"]["seq"], move["fields"]["mode"]) == (2**63 + 1, "RUNNING")


def test_over_udp_with_no_schema(cli):
    with (
        socket.socket(type=socket.SOCK_DGRAM) as server,
        socket.socket(type=socket.SOCK_DGRAM) as client,
    ):
        server.bind(("127.0.0.1", 0))
        server.settimeout(PATIENCE)
        to = f"udp://127.0.0.1:{server.getsockname()[1]}"
        proxy = cli.proxy("protobuf", to, "--set", "message.f3.f3=-1")
        client.sendto(MOVE, ("127.0.0.1", proxy.port))
        assert parse_packet(server.recv(99)).move.mode == -1


def test_over_websocket_from_python_with_a_type_for_each_side():
    def answer(websocket):
        websocket.send(parse_packet(websocket.recv()).move.SerializeToString())
        websocket.recv()

    options = Options(proto=GAME, client_type="Packet", server_type="Move", set="move.to.y=5")
    with (
        serving(answer) as port,
        start_proxy("protobuf", f"ws://127.0.0.1:{port}", options=options) as proxy,
        connect(f"ws://127.0.0.1:{proxy.port}") as client,
    ):
        client.send(MOVE)
        assert client.recv().hex(" ") == "0a 04 08 05 10 0a 18 01"
        proxy.send_to_client("move", speed=2)
        assert client.recv() == b"\x10\x02"
        client.send(b"")


def test_rules_reach_maps_lists_enums_and_unknown_fields():
    rules = ["scores.ann=-5", "places[7].y=2", "modes[*]=flying", "f99=4"]
    options = Options(proto=GAME, set=[f"everything.{rule}" for rule in rules])
    before = {"scores": {"ann": 1}, "places": {7: {"x": 1}}, "modes": [0, 1], "f99": 3}
    with Conversation("protobuf", options=options) as conversation:
        sent = parse_packet(conversation.from_client("everything", **before).data).everything
    assert (sent.scores["ann"], sent.places[7].y, sent.modes) == (-5, 2, [-1, -1])
    assert sent.SerializeToString().endswith(b"\x98\x06\x04")


def test_a_rule_sets_what_is_left_out_but_never_another_member_of_a_oneof():
    rules = ["maybe=0", "inner.point.x=1", "inner.point.y=2", "spot.x=3", "scores.bob=4"]
    options = Options(proto=GAME, set=[f"everything.{rule}" for rule in rules])
    with Conversation("protobuf", options=options) as conversation:
        sent = conversation.from_client("everything", word="hi").data
        assert conversation.from_client(b"\x32\x7f").data == b"\x32\x7f"
    assert sent == packet(
        everything={"maybe": 0, "word": "hi", "inner": {"point": {"x": 1, "y": 2}}}
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((*FRAMED, "--set", "move.sped=1"), "did you mean 'speed'"),
        ((*FRAMED, "--set", "mvoe.speed=1"), "did you mean 'move'"),
        ((*FRAMED, "--set", "packet.move.speed=1"), "packet has no field 'move'"),
        ((*FRAMED, "--set", "everything.places[7].z=1"), "has no field 'z'"),
        ((*FRAMED, "--set", "everything.scores.ann=x"), "should be integer"),
        ((*FRAMED, "--set", "move.speed=-1"), "0 to 4294967295"),
        ((*FRAMED, "--set", "move.mode=RUNING"), "did you mean 'RUNNING'"),
        (("--framing", "u8", "--set", "message.speed=1"), "has no field 'speed'"),
        (SCHEMA, "give --framing"),
        (("--proto", GAME, "--client-type", "Move"), "--server-type"),
    ],
)
def test_mistakes_are_told_at_start_up(cli, arguments, complaint):
    assert complaint in cli.refuses(
        "run", "protobuf", "--listen", 0, "--to", "127.0.0.1:1", *arguments
    )


def test_a_schema_that_does_not_compile(cli):
    cli.write("bad.proto", 'syntax = "proto3";\nmessage A {\n  int32 x = 1\n}\n')
    complaint = cli.refuses("describe", "protobuf", "--proto", "bad.proto")
    assert 'bad.proto:4:1: Expected ";"' in complaint


def test_describe_has_comments_and_ends_in_a_recursive_type(cli):
    assert "A step that a player takes." in cli("describe", "protobuf", *SCHEMA).stdout
    text = " ".join(cli("describe", "protobuf", "everything", *SCHEMA).stdout.split())
    assert "places.KEY.x integer, -2147483648 to 2147483647, optional Pixels from the left." in text
    assert "inner.inner.* as in inner" in text


def test_decode_takes_one_message_with_no_framing(cli):
    assert (
        "message      f1=150 f2='hi'"
        in cli("decode", "protobuf", input=b"\x08\x96\1\x12\2hi").stdout
    )


def record(cli, peers, *arguments):
    server = peers.server()
    proxy = cli.proxy(*arguments[:1], server.port, *arguments[1:], "--record", "game.jsonl")
    client, upstream = server.meet(proxy)
    client.send(delimited(LOGIN, MOVE))
    upstream.expect(delimited(LOGIN, MOVE))
    return proxy.stop()


def test_a_capture_remembers_its_options_and_keeps_its_secrets(cli, peers):
    shutil.copytree(SCHEMAS, cli.folder / "schemas")
    proxy = record(cli, peers, "protobuf", "--proto", "schemas/game.proto", "--framing", "varint")
    shown = cli("show", "game.jsonl").stdout
    assert "mode=RUNNING" in shown
    for text in shown, proxy.stdout.text, (cli.folder / "game.jsonl").read_text():
        assert not any(part in text for part in ("hunter2", "987654", b"hunter2".hex()))
    assert "(100%)" in cli("check", "protobuf", "game.jsonl").stdout

    server = peers.server()
    cli.start("replay", "game.jsonl", "--to", f"127.0.0.1:{server.port}", "--set", "move.speed=300")
    server.accept().expect(delimited(LOGIN, FASTER))

    cli("convert", "game.jsonl", "game.pcap")
    assert "mode=RUNNING" in cli("show", "game.pcap", *FRAMED).stdout

    (cli.folder / "schemas").rename(cli.folder / "moved")
    assert "game.proto, which is no longer there" in cli.refuses("show", "game.jsonl")
    assert cli("show", "game.jsonl", "--proto", "moved/game.proto").stdout == shown


def test_a_raw_recording_is_read_afresh(cli, peers):
    record(cli, peers, "raw")
    assert "raw does not use --proto" in cli.refuses("show", "game.jsonl", *FRAMED)
    capture = open_capture(cli.folder / "game.jsonl", "protobuf", proto=GAME, framing="varint")
    assert [message.name for message in capture.messages()] == ["login", "move"]
    checked = cli("check", "protobuf", "game.jsonl", *SCHEMA, "--framing", "u16be", status=1)
    assert "would fit --framing u8 or --framing varint" in checked.stderr


def test_a_saved_schema_is_reloaded(cli, peers):
    schema = 'syntax = "proto3"; message A { int32 %s = 1; }'
    cli.write("a.proto", schema % "old")
    server = peers.server()
    proxy = cli.proxy("protobuf", server.port, "--proto", "a.proto", "--framing", "u8")
    client, _ = server.meet(proxy)
    cli.write("a.proto", schema % "a b c d")
    proxy.stderr.wait_for(r"a\.proto:1:\d+: (?s:.*)the last good version stays")
    cli.write("a.proto", schema % "new_name")
    proxy.stderr.wait_for("reloaded")
    client.send(b"\x02\x08\x07")
    proxy.stdout.wait_for("new_name=7")


def test_the_fuzzer_uses_the_schema():
    options = Options(proto=GAME, framing="u16be")
    with Conversation("protobuf", options=options) as conversation:
        message = conversation.from_client("everything", i32=1, word="hi")
    made = set()
    for mutation in mutations_of(message):
        if mutate(copy := message.as_arrived(), [mutation]):
            made.add(copy.data.hex(" "))
    assert made >= {
        "00 07 32 05 e2 01 02 68 69",  # i32 is absent
        "00 0c 32 0a 08 01 e2 01 02 68 69 ea 01 00",  # another member of the oneof wins
        "00 0a 32 08 0a 01 78 e2 01 02 68 69",  # i32 has the wire type of a string
        "00 09 32 07 08 01 e2 01 03 68 69",  # the length of word is false
        "00 0a 32 07 08 01 e2 01 02 68 69",  # and that of the framing
    }


def test_an_option_that_a_protocol_does_not_use_is_an_error():
    with pytest.raises(UsageError, match="json does not use --proto; it takes --framing"):
        load_protocol("json", proto=GAME)
    with pytest.raises(UsageError, match="tetrinet does not use --framing"):
        Conversation(load_protocol("tetrinet"), options=Options(framing="u8"))
