"""Replay files of `version: 1`, and the events that they brought."""

import json
from pathlib import Path

import pytest

from midwire import Selector, load_protocol, value_at
from midwire.capture import open_capture
from midwire.testing import Conversation
from tests.support import ribbon as r

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"


def ige(type, /, **data):
    return {"id": 0, "frame": 1, "type": type, "data": data}


def framed(event):
    return {"frame": 1, "type": "ige", "data": event}


GARBAGE = ige("interaction", type="garbage", amt=7, gameid=2, frame=1, cid=1, size=1)
EVENTS = {
    "garbage 7 (from game 2)": GARBAGE,
    "confirmed 7 (from game 2)": GARBAGE | {"type": "interaction_confirm"},
    "targeted(on)": ige("interaction", type="targeted", value=True, gameid=2, frame=1),
    "targets(2, 5)": ige("target", targets=[2, 5]),
    "allow_targeting(off)": ige("allow_targeting", value=False),
    "knockout(game 2 by game 1)": ige("kev", victim={"gameid": 2}, killer={"gameid": 1}, frame=1),
}


@pytest.fixture
def game(cli):
    events = [
        {"frame": 0, "type": "start", "data": {}},
        *map(framed, EVENTS.values()),
        {"frame": 40, "type": "strategy", "data": 1},
        {"frame": 90, "type": "end", "data": {}},
    ]
    replay = {"events": events, "options": {"seed": 42}, "results": {"gameoverreason": "winner"}}
    file = {"version": 1, "users": [{"username": "ann"}], "replay": replay}
    return cli.write("game.ttr", json.dumps(file))


def test_every_event_is_summarised(cli, game):
    shown = cli("show", game).stdout
    for words in [*EVENTS, "seed=42", "strategy(1)", "end  result=winner", "listenID=ann"]:
        assert words in shown


def test_every_event_is_typed_and_drawn(game):
    messages, protocol = list(open_capture(game).messages()), load_protocol("ribbon")
    for message in messages:
        assert list(message.type.shape.problems(message.view)) == []
    (timeline,) = protocol.draw(protocol.follow(None, messages[0]), messages[0])
    assert {"7 from game 2", "targets(2, 5)"} <= {mark.label for mark in timeline.marks}


def test_one_selector_reaches_the_size_in_every_form():
    frames = map(framed, [r.attack(1, 3), r.interaction(1, 5), GARBAGE])
    full = {"frame": 1, "type": "full", "data": {"stats": {"lines": 40}}}
    with Conversation("ribbon") as talk:
        message = talk.from_client(r.standard(r.replay(1, *frames, full)))
    selector = Selector("replay.data.frames[type=ige]..amt|lines", load_protocol("ribbon"))
    assert [value_at(message.view, path) for path in selector.paths(message)] == [3, 5, 7]


@pytest.mark.parametrize(
    ("event", "words"),
    [
        (ige("interaction", type="zenith.bonus", amt=3), "ige(zenith.bonus)"),
        (ige("custom", type="garbage", data={"amt": 2}), "garbage 2 (from nobody)"),
        (ige("ige", type="target", targets=["abc"]), "targets(abc)"),
        (ige("kev", victim={"gameid": 2}, killer=None), "knockout(game 2 by nobody)"),
    ],
)
def test_events_in_other_forms(event, words):
    with Conversation("ribbon") as talk:
        message = talk.from_client(r.standard(r.replay(1, framed(event))))
    assert words in message.type.summarize(message.view)


def test_a_typo_in_a_search_is_refused(cli, game):
    assert "did you mean 'lines'" in cli.refuses("show", game, "--only", "replay..amt|liness")


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("cancel-garbage", [EVENTS["targets(2, 5)"]]),
        (
            "set-garbage",
            [ige("interaction", **GARBAGE["data"] | {"amt": 1}), EVENTS["targets(2, 5)"]],
        ),
        ("retarget", [GARBAGE, ige("target", targets=[3])]),
    ],
)
def test_the_shipped_rules(start, rules, expected):
    _, link = start("--rules", EXAMPLES / f"ribbon-{rules}.toml")
    events = [GARBAGE, EVENTS["targets(2, 5)"]]
    iges = {"id": 1, "command": "iges", "data": events}
    assert link.carry("server", r.standard(iges)) == r.standard(iges | {"data": expected})
    arrived = link.carry("client", r.standard(r.replay(1, *map(framed, events))))
    assert arrived == r.standard(r.replay(1, *map(framed, expected)))
