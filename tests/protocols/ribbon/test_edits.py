"""Edits through the real command: what changes, and that nothing else does."""

import json
from pathlib import Path

import pytest

from tests.support import ribbon as r

EXAMPLES = Path(__file__).parents[3] / "docs/examples"
GREETER = """
from midwire import on

@on("social.dm")
def greet(message):
    message.connection.send_to_server("chat", data="hi")
"""
START = {"frame": 0, "type": "start", "data": []}
NOVELTY = {"frame": 9, "type": "novelty", "data": {"key": "zoom", "more": [b"\0"]}}
OTHER_EVENT = {"id": 1, "frame": 5, "type": "ige", "data": {"type": "kev", "victim": "bob"}}


def with_garbage(number, lines, *more):
    events = [
        r.attack(5, lines),
        r.interaction(6, lines),
        r.interaction(6, lines, "interaction_confirm"),
    ]
    events = [*events[: 3 * bool(lines)], OTHER_EVENT]
    iges = {"id": number, "command": "iges", "data": events}
    return r.batch(
        r.extracted(iges), r.standard(r.replay(number + 1, *map(r.framed, events), *more))
    )


@pytest.mark.parametrize(
    ("file", "sender", "sent", "wanted"),
    [
        (
            "ribbon-remap-key.toml",
            "client",
            r.doubled(
                r.replay(1, START, r.key(1, "hardDrop"), r.key(2, "hardDrop", "keyup"), NOVELTY)
            ),
            r.doubled(r.replay(1, START, r.key(1, "hold"), r.key(2, "hold", "keyup"), NOVELTY)),
        ),
        ("ribbon-set-garbage.toml", "server", with_garbage(1, 400), with_garbage(1, 1)),
        (
            "ribbon-cancel-garbage.toml",
            "server",
            with_garbage(1, 4, START, r.key(7, "hold")),
            with_garbage(1, 0, START, r.key(7, "hold")),
        ),
        (
            "ribbon-retarget.toml",
            "client",
            r.untagged(r.replay(1, r.framed(r.targets(0, "a", "b")))),
            r.untagged(r.replay(1, r.framed(r.targets(0, "c" * 24 + "4001")))),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_shipped_rules(start, file, sender, sent, wanted):
    _, link = start("--rules", EXAMPLES / file)
    assert link.carry(sender, sent) == wanted


def oddly_spelled(lines):
    """Wide headers and integers, a float32, a bin, an ext, broken UTF-8 and an integer key."""
    return (
        b"\xde\x00\x03\xa4data\x82\xa6frames\xdc\x00\x02"
        b"\x83\xa4type\xa5keyup\xa5frame\xce\x00\x00\x00\x01"
        b"\xa4data\x82\xa8subframe\xca\x3d\xcc\xcc\xcd\xd9\x03key\xa4hold"
        b"\x82\xa4type\xa3ige\xa4data\x81\xa4data\x85\xa5lines\xcd\x00%c"
        b"\xa3bin\xc5\x00\x01a\xa3ext\xd4\x05\x01\xa6sender\xa2\xff\xfe\x07\xd3\0\0\0\0\0\0\0\x01"
        b"\xa8listenID\xa11\xa7command\xa6replay\xa2id\xcc\x01"
    ) % lines


def test_an_edit_changes_one_byte_in_every_envelope(start):
    proxy, link = start("--set", "replay.data.frames[type=ige].data.data.lines=0")
    envelopes = [
        lambda body: body,
        lambda body: b"\x45" + body,
        lambda body: b"\xae\0\0\0\x07" + body,
        lambda body: r.batch(
            r.PING, r.batch(body, r.standard(r.chat(2))), r.buffer(b"\x45" + body)
        ),
    ]
    for envelope in envelopes:
        assert link.carry("server", envelope(oddly_spelled(4))) == envelope(oddly_spelled(0))
    messages = proxy.stop().messages()
    assert [each["name"] for each in messages[3:]] == ["ping", "replay", "chat", "replay"]
    path = "data.frames[1].data.data.lines"
    assert messages[0]["changes"] == [{"path": path, "old": 4, "new": 0, "by": "override"}]
    assert messages[2]["fields"]["id"] == 7


def test_the_selectors_of_the_manual(start):
    sets = ["replay.data.frames[0].frame=2", "replay.data.frames[*].data.subframe=0.5", "*.price=1"]
    _, link = start(*(f"--set={each}" for each in sets), "--drop", "replay.data.frames[type=keyup]")
    sent = r.replay(1, r.key(1, "hold"), r.key(3, "hold", "keyup"), START)
    wanted = r.replay(1, r.key(2, "hold", subframe=0.5), START)
    assert link.carry("client", r.standard(sent)) == r.standard(wanted)
    bought = link.carry("client", r.standard({"command": "shop.buy", "price": 9}))
    assert bought == r.standard({"command": "shop.buy", "price": 1})


def test_json_messages_stay_text_and_are_renumbered(start, cli):
    edits = ["--set", "social.dm.data.msg=new", "--drop", "chat"]
    _, link = start(*edits, "--plugin", cli.write("greeter.py", GREETER))
    message = '{ "command": "social.dm", "id": %d, "data": {"n": 1e3, "msg": "%s"} }'
    injected = link.carry(
        "client", json.dumps(r.chat(1)), json.dumps(r.chat(2)), message % (3, "old")
    )
    assert json.loads(injected) == r.chat(1, "hi") and isinstance(injected, str)
    assert link.carry("client") == message % (2, "new")


@pytest.mark.parametrize(
    ("assignment", "complaint"),
    [
        ("replay.data.frames[type=ige].data.data.lines=-1", "0 or more"),
        ("replay.data.frames[*].data.key=harddrp", "did you mean 'hardDrop'"),
        ("replay.data.frame[0].frame=1", "did you mean 'frames'"),
        ("replay.data.frames[type=keydwn].frame=1", "did you mean 'keydown'"),
        ("repaly.data.provisioned=1", "did you mean 'replay'"),
    ],
)
def test_a_mistaken_override_is_told_at_the_start(cli, assignment, complaint):
    command = ["run", "ribbon", "--listen", "0", "--to", "127.0.0.1:9", "--set", assignment]
    assert complaint in cli.refuses(*command)
