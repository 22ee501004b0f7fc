"""What does not decode is forwarded and flagged, at a bounded cost."""

import functools

from hypothesis import given
from hypothesis import strategies as st

from midwire import DecodeError, Options, Pipeline, load_protocol
from midwire.protocols.ribbon.resending import MAX_RESENT
from midwire.render import JsonFormat, TextFormat
from tests.support import ribbon as r

REPLAY = b"\x45\x82\xa7command\xa6replay\xa4data"
CHAT = r.standard(r.chat(1))
BAD = [
    (b"", "unknown", "tag at byte 0: the packet is empty"),
    (b"\x01\x02", "unknown", "no message has the tag 0x01"),
    (b"\x45", "unknown", "byte 1"),
    (b"\x45\x91\x01", "unknown", "not a msgpack map"),
    (b"\xae\0\0", "unknown", "id at byte 1"),
    (b"\xb0\x0d", "unknown", "command at byte 1"),
    (r.PING + b"\0", "ping", "last_id at byte 2"),
    (CHAT[:-1], "chat", "data at byte 24"),
    (CHAT + b"\0", "chat", "1 bytes follow"),
    (REPLAY + b"\x91" * 50_000 + b"\0", "replay", "nested more than 100 deep"),
    (REPLAY + b"\x91" * 500 + b"\0", "replay", "nested more than 100 deep"),
    (REPLAY + b"\xdd\xff\xff\xff\xff", "replay", "claims a size of 4,294,967,295"),
    (REPLAY + b"\xdd\0\x07\0\0" * 90 + bytes(500_000), "replay", "only 10,000 values"),
    (REPLAY + b"\xdc\x30\0" + b"\xa1\xff" * 0x2FFF, "replay", "only 10,000 values"),
    (REPLAY + b"\xdd\0\x0f\0\0" + b"\x90" * 0xF0000, "replay", "more than 327,688 maps and arrays"),
    (b"\x58\0\0", "batch", "lengths[0] at byte 1"),
    (r.batch(CHAT, CHAT)[:-1], "batch", "packets[1] at byte"),
    (b"\x58\xff\xff\xff\xff\0\0\0\0" + CHAT, "batch", "needs 4,294,967,295 bytes"),
    (r.batch(CHAT) + b"\0", "batch", "1 more byte than expected"),
    (r.batch(*[b"\x80"] * 100_000), "batch", "more than 20,000 entries"),
    (functools.reduce(lambda inner, _: r.batch(inner), range(5000), CHAT), "batch", "32 deep"),
    (r.standard({"type": "Buffer", "data": [-1]}), "Buffer", "data at byte"),
    ("[1]", "unknown", "not a JSON object"),
    ("[" * 50_000, "unknown", "deep"),
]


def test_bad_packets_are_forwarded_and_flagged(start, upstream):
    proxy, link = start("--set", "replay.data.provisioned=1", "--reveal-secrets")
    bystander, before = upstream.meet(proxy), proxy.peak_memory()
    for packet, _, _ in BAD:
        assert link.carry("client", packet) == packet
    assert bystander.carry("server", CHAT) == CHAT
    proxy.stdout.wait_for('"conn": 2, "from": "server", "name": "chat"')
    assert proxy.peak_memory() - before < 80 << 20
    for entry, (packet, name, error) in zip(proxy.stop().messages()[:-1], BAD, strict=True):
        assert entry["name"] == name and error in entry["error"], (name, error, entry["error"])
        assert entry["hex"] == (packet.encode() if isinstance(packet, str) else packet).hex()


def test_a_bad_entry_spoils_no_other_in_its_batch(start):
    proxy, link = start("--set", "client:chat.data=new")
    bad = [CHAT[:-1], r.batch(CHAT)[:-1]]
    arrived = link.carry("client", r.batch(*bad, CHAT))
    assert arrived == r.batch(*bad, r.standard(r.chat(1, "new")))
    messages = proxy.stop().messages()
    assert [each.get("hex") for each in messages] == [bad[0].hex(), bad[1].hex(), None]


def test_a_record_that_was_never_defined_is_forwarded_and_flagged(start):
    proxy, link = start("--set", "*.data=1")
    packet = b"\xae\0\0\0\1\x40\xa4chat\xa2ho"
    assert link.carry("server", packet) == packet
    assert [(each["name"], each["offset"]) for each in proxy.stop().messages()] == [("unknown", 6)]


SEEDS = [
    r.doubled(r.replay(1, r.key(1, "hold"), r.framed(r.attack(2, 4)), r.framed(r.targets(0, "a")))),
    r.standard(r.replay(1, {"frame": 0, "type": "full", "data": {"game": {"board": [["gb"]]}}})),
    r.batch(r.PING + bytes(4), r.buffer(r.extracted(r.chat(2))), r.batch(CHAT)),
    r.standard(r.hello(r.authorize(), r.untagged(r.resume()), r.as_buffer(CHAT))),
    r.standard(r.migrate(3, "ws://localhost:1/a?b=c")),
]


@st.composite
def damaged(draw):
    packet = bytearray(draw(st.sampled_from(SEEDS)))
    for _ in range(draw(st.integers(0, 3))):
        place = draw(st.integers(0, len(packet)))
        packet[place : place + draw(st.integers(0, 2))] = draw(st.binary(max_size=2))
    return bytes(packet)


@given(st.lists(damaged(), min_size=1, max_size=8))
def test_damage_raises_nothing_but_a_decode_error(packets):
    pipeline = Pipeline(load_protocol("ribbon"), Options())
    connection = pipeline.new_connection()
    for packet in packets:
        connection.codec.identify(packet, "server", "binary")
        whole = connection.read("server", "binary", packet, 0)
        if whole.parts:
            assert whole.type.join(packet, [part.data for part in whole.parts]) == packet
        for message in whole.parts or [whole]:
            grammar, data = message.type.grammar, message.data
            try:
                assert grammar.encode(grammar.decode(data), data) == data
            except DecodeError as error:
                assert 0 <= error.offset <= len(data)
            assert all(0 <= start < end <= len(data) for _, start, end in grammar.spans(data))
            assert TextFormat(verbose=True).render([message]) and JsonFormat().render([message])
            connection.codec.mend(message)


def test_a_head_is_read_beside_keys_and_values_of_other_types(start):
    _, link = start("--drop", "chat[data=drop]")
    odd = b"\x45\x84\x01\x02\xa4type\x91\xa1\xff\xd9\x02id%c\xa7command\xa4chat"
    assert link.flush("client", r.standard(r.chat(1, "drop")), odd % 2) == [odd % 1]


def test_a_hello_past_its_limits_is_forwarded_with_a_note(start):
    proxy, link = start("--drop", "chat[data=drop]")
    link.flush("client", r.standard(r.chat(1, "drop")))

    def hello(number, *others):
        return r.standard({"command": "hello", "packets": [r.chat(number, "hi"), *others]})

    filler, damaged = [{}] * (MAX_RESENT - 1), b"\xc1" * (1 << 15)
    for others in filler, [damaged], [r.untagged({"a": [0] * 130_000})] * 2:
        assert link.carry("client", hello(2, *others)) == hello(1, *others)
    nested = r.untagged({"command": "hello", "packets": filler})
    for others in [*filler, {}], [nested]:
        assert link.carry("client", hello(2, *others)) == hello(2, *others)
    hellos = [each for each in proxy.stop().messages() if each["name"] == "hello"]
    assert ["not renumbered" in str(each.get("notes")) for each in hellos] == [0, 0, 0, 1, 1]
    assert "a migrate among them leads past the proxy" in proxy.stderr.text
