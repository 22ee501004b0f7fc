"""What the real msgpackr writes is read, and it can read whatever is made of that."""

import copy
import json
import random
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest
from construct import Compressed, Const, Int32ub, Prefixed, ProcessXor, Struct

from midwire import Options, on
from midwire.grammar import MsgPack, define
from midwire.protocols import objects
from midwire.testing import Conversation
from tests.support import ribbon as r

PEER = Path(__file__).with_name("ribbon") / "msgpackr_peer.js"
SEQUENTIAL = {"sequential": True}
BUNDLED = {"sequential": True, "bundleStrings": True}
OPTIONS = [
    {},
    SEQUENTIAL,
    BUNDLED,
    {"bundleStrings": True},
    {"useRecords": False, "bundleStrings": True},
    {"sequential": True, "maxOwnStructures": 200},
]
WORDS = ["a", "gg", "hardDrop", "naïve", "𝄞 clef", "x" * 70, ""]


@pytest.fixture(scope="module", autouse=True)
def needs_msgpackr():
    probe = ["node", "-e", "require('msgpackr')"]
    if not shutil.which("node") or subprocess.run(probe, cwd=PEER.parent, check=False).returncode:
        pytest.skip("msgpackr is not installed: run make ribbon-clients")


def node(**request):
    done = subprocess.run(
        ["node", PEER], input=json.dumps(request), stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout)


def pack(options, values):
    return [bytes.fromhex(each) for each in node(options=options, values=values)]


def unpack(options, packets, stream=False):
    return node(options=options, packets=[each.hex() for each in packets], stream=stream)


def random_value(rng, depth=0):
    kind = rng.randrange(5 if depth < 3 else 3)
    if kind == 3:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind == 4:
        keys = rng.sample(["x", "y", "frame", "größe", "level", "z"], rng.randrange(4))
        return {key: random_value(rng, depth + 1) for key in keys}
    return rng.choice([*WORDS, 0, 63, 64, 100, 127, 300, -5, 0.5, 5_000_000_000, None, True])


def random_messages(count):
    rng = random.Random(1)
    return [
        {"type": "move", "n": n, "items": [{"v": random_value(rng)} for _ in range(n % 4)]}
        for n in range(count)
    ]


PROTOCOLS = {
    "websocket": ("websocket", lambda body: body, 0, ()),
    "msgpack": (objects.msgpack(), lambda body: body, 0, ()),
    "msgpack framed": (objects.msgpack("u32be"), lambda body: len(body).to_bytes(4) + body, 4, ()),
    "in a struct": (
        define([("move" / Struct(Const(b"M"), "body" / Prefixed(Int32ub, MsgPack())))]),
        lambda body: b"M" + len(body).to_bytes(4) + body,
        5,
        ("body",),
    ),
}


@pytest.mark.parametrize("options", OPTIONS, ids=json.dumps)
@pytest.mark.parametrize("name", PROTOCOLS)
def test_the_peer_reads_on_after_drops_edits_and_injections(name, options):
    protocol, wrap, head, path = PROTOCOLS[name]
    values, rng, expected = random_messages(150), random.Random(2), []

    @on("move")
    def meddle(message):
        body = message.fields[path[0]] if path else message.fields
        assert body == values[body["n"]]
        choice = rng.randrange(8)
        if choice == 0 or body["n"] == 0:
            return message.drop()
        if choice == 1:
            del body["items"][:1]
        elif choice == 2:
            body["items"].append({"new": random_value(rng)})
        elif choice == 3:
            body["n"], body["extra"] = 100, "héllo"
        elif choice == 4:
            extra = {"type": "move", "more": random_value(rng)}
            message.connection.inject("server", "move", {"body": extra} if path else extra)
            expected.append(extra)
        return expected.append(copy.deepcopy(body))

    with Conversation(protocol, meddle) as talk:
        for packet in pack(options, values):
            talk.from_client(wrap(packet))
    assert unpack(options, [each.data[head:] for each in talk.to_server]) == expected
    assert [each.view[path[0]] if path else each.view for each in talk.to_server] == expected


@pytest.mark.parametrize("options", OPTIONS, ids=json.dumps)
def test_an_edit_that_changes_nothing_keeps_the_bytes(options):
    with Conversation("websocket") as talk:
        for packet in pack(options, random_messages(150)):
            message = talk.from_client(packet)
            assert message.data == packet
            assert message.type.grammar.edit(message.view, message.view, packet) == packet


@pytest.mark.parametrize("options", OPTIONS, ids=json.dumps)
@pytest.mark.parametrize("protocol", [objects.msgpack(), define(["move" / MsgPack(Struct())])])
def test_a_stream_is_cut_wherever_it_pauses(protocol, options):
    packets = pack(options, [*random_messages(20), {"long": ["y" * 4000] * 6}])
    with Conversation(protocol) as talk:
        framing, buffer, found = talk.connection.codec.framing("client"), bytearray(), []
        for byte in b"".join(packets):
            buffer.append(byte)
            if framing.measure(buffer, 0, len(buffer) - 1) <= len(buffer):
                found.append(bytes(buffer))
                buffer.clear()
    assert found == packets


def xor(data):
    return bytes(byte ^ 0x55 for byte in data)


@pytest.mark.parametrize(
    ("field", "wrap", "unwrap"),
    [
        (Compressed(MsgPack(), "zlib"), zlib.compress, zlib.decompress),
        (ProcessXor(0x55, MsgPack()), xor, xor),
    ],
    ids=["compressed", "enciphered"],
)
def test_definitions_last_inside_a_field_that_hides_them(field, wrap, unwrap):
    values = random_messages(30)
    protocol = define(["move" / Struct(Const(b"M"), "body" / field)], transport="websocket")
    options = Options(drop=("move[body.n<3]",), set=("move[body.n=9].body.type=edited",))
    with Conversation(protocol, options=options) as talk:
        for packet in pack(SEQUENTIAL, values):
            talk.from_client(b"M" + wrap(packet))
    values[9]["type"] = "edited"
    assert unpack(SEQUENTIAL, [unwrap(each.data[1:]) for each in talk.to_server]) == values[3:]


def test_strings_in_several_bundles():
    value = {"words": [f"{n}é{'y' * (n % 2) * 900}" * 3 for n in range(100)]}
    (packet,) = pack(BUNDLED, [value])
    assert MsgPack().decode(packet) == value
    value["words"][50] = "other"
    assert unpack(BUNDLED, [MsgPack().encode(value, packet)]) == [value]


@pytest.mark.parametrize("protocol", ["websocket", objects.msgpack()])
def test_a_definition_in_a_message_that_is_no_object(protocol):
    values = [{"a": 1}, ["event", {"a": 2}, {"b": 3}], {"b": 4}]

    @on("*")
    def drop_the_first(message):
        if message.view == values[0]:
            message.drop()

    with Conversation(protocol, drop_the_first) as talk:
        seen = [talk.from_client(packet) for packet in pack(SEQUENTIAL, values)]
    assert seen[2].view == values[2]
    assert unpack(SEQUENTIAL, [each.data for each in talk.to_server]) == values[1:]


@pytest.mark.parametrize("options", OPTIONS, ids=json.dumps)
def test_a_message_can_be_made_to_stand_alone_as_the_fuzzer_needs(options):
    values = random_messages(40)
    with Conversation("websocket") as talk:
        seen = [talk.from_client(packet) for packet in pack(options, values)]
    alone = [each.type.grammar.standalone(each.data) for each in seen]
    assert unpack(options, alone[::-1]) == values[::-1]


def test_two_byte_ids_after_the_first_of_their_series_was_dropped():
    options = {"sequential": True, "maxOwnStructures": 200}
    values = [{f"key{n % 100}": n} for n in [*range(100), *range(199, 99, -1)]]

    @on("*")
    def drop_some(message):
        if 32 <= sum(message.view.values()) < 40:
            message.drop()

    with Conversation("websocket", drop_some) as talk:
        for packet in pack(options, values):
            talk.from_client(packet)
    assert unpack(options, [each.data for each in talk.to_server]) == values[:32] + values[40:]


@pytest.mark.parametrize("options", [{}, BUNDLED], ids=json.dumps)
def test_ribbon_mends_ids_in_headers_and_hellos_and_follows_a_migrate(cli, options):
    chats = [r.chat(1, "drop me"), r.chat(2, "kept"), r.chat(3, "only resent")]
    values = [*chats[:2], r.hello(*chats), r.migrate(4, "ws://127.0.0.1:9/ribbon")]
    first, second, hello, migrate = pack(options, values)
    with r.Upstream() as upstream:
        link = upstream.meet(cli.proxy("ribbon", upstream.port, "--drop", "chat[data=drop me]"))
        kept = link.carry("server", b"\xae\0\0\0\1" + first, b"\xae\0\0\0\2" + second)
        rest = [link.carry("server", b"\x45" + body)[1:] for body in (hello, migrate)]
    assert kept[:5] == b"\xae\0\0\0\1"
    kept, hello, migrate = unpack(options, [kept[5:], *rest])
    assert hello["packets"] == [kept, r.chat(2, "only resent")]
    assert migrate["id"] == 3
    assert "/midwire/" in migrate["data"]["endpoint"]


@pytest.mark.parametrize(
    ("options", "in_batches"), [(SEQUENTIAL, True), (BUNDLED, False), (OPTIONS[-1], False)]
)
def test_the_peer_reads_what_is_reordered_and_duplicated(cli, options, in_batches):
    rng = random.Random(3)  # more shapes than msgpackr has ids, so that it defines each id again
    shapes = [[{f"key{rng.randrange(90)}": n} for _ in range(3)] for n in range(300)]
    values = [{"command": "note", "data": each} for each in shapes] + [{"command": "last"}]
    packets = [b"\x45" + body for body in pack(options, values)]
    if in_batches:
        packets = [r.batch(*packets[n : n + 3]) for n in range(0, len(packets), 3)]
    rule = '[[rule]]\nmatch = "note"\nprobability = 0.2\n%s\n'
    rules = cli.write("rules.toml", rule % 'reorder = "60s"' + rule % "duplicate = true")
    with r.Upstream() as upstream:
        arguments = "--rules", rules, "--seed", "1", "--record", "game.jsonl"
        proxy = cli.proxy("ribbon", upstream.port, *arguments)
        link = upstream.meet(proxy)
        arrived = link.flush("client", *packets, r.PING)
        proxy.stop()
    with Conversation("ribbon") as talk:
        for packet in arrived:
            talk.from_client(packet)
    heard = unpack(options, [each.data[1:] for each in talk.to_server if each.name != "ping"])
    once = [each for n, each in enumerate(heard) if each not in heard[:n]]
    assert len(heard) > len(values) and once != values
    assert sorted(once, key=values.index) == values
    shown = map(json.loads, cli("show", "game.jsonl", "--format", "json").stdout.splitlines())
    assert [each["fields"] for each in shown if each.get("name") in ("note", "last")] == once


def test_shared_structures_are_forwarded_and_flagged():
    (packet,) = pack({"structures": []}, [{"command": "chat", "data": "gg"}])
    with Conversation("ribbon") as talk:
        message = talk.from_client(b"\x45" + packet)
    assert message.data == b"\x45" + packet
    assert "msgpackr record that was defined elsewhere" in str(message.error)


@pytest.mark.parametrize("options", [{}, SEQUENTIAL, BUNDLED], ids=json.dumps)
def test_ribbon_through_the_command_with_its_recording_and_replay(cli, options):
    values = [
        r.authorize(1),
        r.chat(2, "drop me"),
        r.chat(3, "kept"),
        r.authorize(4),
        r.chat(5, "bye"),
    ]
    kept = [{**each, "id": id} for id, each in enumerate([values[0], *values[2:]], 1)]
    packets = [b"\x45" + body for body in pack(options, values)]
    with r.Upstream() as upstream:
        proxy = cli.proxy(
            "ribbon", upstream.port, "--drop", "chat[data=drop me]", "--record", "game.jsonl"
        )
        link = upstream.meet(proxy)
        arrived = [link.carry("client", packets[0])]
        arrived.append(link.carry("client", r.batch(*packets[1:3]))[9:])
        arrived += [link.carry("client", packet) for packet in packets[3:]]
        proxy.stop()
    assert unpack(options, [packet[1:] for packet in arrived]) == kept

    token = values[0]["data"]["token"]
    recording = (cli.folder / "game.jsonl").read_text()
    assert token.encode().hex() not in recording
    shown = cli("show", "game.jsonl").stdout
    assert "data='bye'" in shown
    assert token not in shown + proxy.stdout.text

    with r.Upstream() as upstream:
        cli("replay", "game.jsonl", "--to", f"ws://127.0.0.1:{upstream.port}", "--speed", "max")
        replayed = list(upstream.accept())
    assert replayed[:1] + replayed[2:] == arrived[:1] + arrived[2:]
