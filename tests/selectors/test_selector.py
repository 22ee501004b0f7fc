import contextlib
import json

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from midwire import (
    Handler,
    Pipeline,
    Selector,
    UsageError,
    format_path,
    load_protocol,
    value_at,
    walk,
)
from midwire.pipeline.handler_table import HandlerTable
from midwire.selectors.syntax import MAX_STEPS
from tests.support.values import FIELDS

LINES = load_protocol("lines")
GAME = {
    "type": "game.state",
    "units": [{"hp": 1, "at": {"x": 5}}, {"hp": 9, "tag": "a b"}],
    "on": True,
}


def message_of(fields, sender="client"):
    line = json.dumps(fields).encode() + b"\n"
    return Pipeline(LINES).new_connection().read(sender, "binary", line, 0)


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("*", [""]),
        ("game.state", [""]),
        ('"game.state".on', ["on"]),
        ("Client: game.state.on", ["on"]),
        ("server:*", []),
        ("game", []),
        ("*.absent", []),
        ("*[on=TRUE]", [""]),
        ("*.units[-1].hp", ["units[1].hp"]),
        ("*.units[2]", []),
        ("*.units[*].hp", ["units[0].hp", "units[1].hp"]),
        ("*.units[at.x=5]", ["units[0]"]),
        ("*.units[hp!=1]", ["units[1]"]),
        ("*.units[hp>=1][hp<9]", ["units[0]"]),
        ("*.units[tag=a b].hp", ["units[1].hp"]),
        ("*.units[ tag = 'a b' ]", ["units[1]"]),
        ('*.units[hp="1"]', []),
        ("*.units[tag~b]", ["units[1]"]),
    ],
)
def test_what_a_selector_picks(text, places):
    assert list(map(format_path, Selector(text, LINES).paths(message_of(GAME)))) == places


def test_the_limit_on_steps():
    assert len(Selector("*" + ".a" * (MAX_STEPS - 1), LINES).steps) == MAX_STEPS - 1
    with pytest.raises(UsageError, match="at most"):
        Selector("*" + ".a" * MAX_STEPS, LINES)


@given(FIELDS)
def test_a_printed_path_is_a_selector_for_that_place(fields):
    message = message_of(fields)
    for path, _ in walk(message.view):
        assert Selector(f"*.{format_path(path)}", LINES).paths(message) == [path]


@given(st.text('ab*.[]=!~<"\\:- 01'))
def test_any_text_is_a_selector_or_a_clear_mistake(text):
    with contextlib.suppress(UsageError):
        assert isinstance(Selector(text, LINES).paths(message_of(GAME)), list)


TESTS = st.builds(
    "*{}[{}={}]".format,
    st.sampled_from(["", ".a", ".b[*]"]),
    st.sampled_from(["a", "b", "a.b"]),
    st.sampled_from(["0", "1", "1.0", "a", "true", "null", '"1"', "{}"]),
)


@given(st.lists(TESTS, min_size=1, max_size=6), FIELDS)
def test_a_route_skips_only_handlers_that_would_not_match(texts, fields):
    handlers = [Handler(Selector(text, LINES), print, text) for text in texts]
    message = message_of(fields)
    offered = set(HandlerTable(handlers, "client").otherwise.that_may_match(message))
    assert offered >= {handler for handler in handlers if handler.selector.matches(message)}


@pytest.mark.parametrize(
    ("path", "picked"),
    [("[1]", "int"), (".1", "int"), ("[true]", "bool"), ("[1.5]", "float"), ("[2]", None)],
)
def test_a_msgpack_key_that_is_not_text(path, picked):
    protocol = load_protocol("websocket")
    data = msgpack.packb({"a": {1: "int", 1.5: "float"}, "b": {True: "bool"}})
    message = Pipeline(protocol).new_connection().read("client", "binary", data, 0)
    paths = [each for key in "ab" for each in Selector(f"*.{key}{path}", protocol).paths(message)]
    assert [value_at(message.view, each) for each in paths] == ([picked] if picked else [])
