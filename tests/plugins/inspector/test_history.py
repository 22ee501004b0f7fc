import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midwire import Pipeline, Selector, load_protocol
from midwire_plugins.inspector.history import History
from midwire_plugins.inspector.query import compile_query
from tests.support.inspector import Refusal
from tests.support.tetrinet import chat, newgame


def test_filters(inspect):
    run = inspect("tetrinet", "--set", "newgame.starting_level=9", "--fuzz", "gmsg", "--seed", 1)
    said = [chat("one"), chat("Two, three", 2), newgame(), b"lvl 1 x\xff", b"gmsg hi\xff"]
    run.server.send(b"".join(said))
    talk = run.talk()
    talk.wait_for_total(6)
    run.meet()[0].send(chat("four"))
    talk.wait_for_total(8)

    def numbers(*query, **more):
        return [row["number"] for row in talk.rows(*query, **more)]

    assert numbers("") == list(range(8))
    assert numbers("pline") == [1, 2, 7]
    assert numbers("client:*, newgame") == [3, 7]
    assert numbers("!pline, !gmsg") == [3, 4]
    assert numbers("pline[player=2]") == numbers("pline[text=Two, three]") == [2]
    assert numbers("", "two") == [2]
    assert numbers("", conn=2) == [6, 7]
    assert numbers("pline", "o", conn=1) == [1, 2]
    assert (numbers("", "edited"), numbers("", "fuzzed")) == ([3], [5])
    assert numbers("lvl", "undecodable") == [4]
    with pytest.raises(Refusal, match="did you mean 'newgame'"):
        talk.rows("newgam")


def test_history_is_bounded_and_says_what_it_evicted(inspect):
    run = inspect("raw")
    talk = run.talk()
    limit, before = talk.hello()["limit"], run.proxy.peak_memory()
    block = bytes(range(256)) * 256
    for _ in range(2 * limit // len(block)):
        run.client.send(block)
        run.server.expect(block)
    state = talk.until(lambda state: state["evicted"])
    assert limit * 0.9 < state["size"] < limit * 1.1
    assert run.proxy.peak_memory() - before < limit * 1.4
    with pytest.raises(Refusal, match="no longer in the history"):
        talk.select(position=0)


SCALARS = st.sampled_from([0, 1, 2, 12, -2, 2.0, -0.0, 2.5, True, False, None]) | st.sampled_from(
    ["", "2", "12", "Ab", "a'b", 'a"b', "a\\b", "É", "İ", "true", "a\nb"]
)
LINES = load_protocol("lines")


@given(
    st.lists(SCALARS, min_size=1, max_size=30),
    st.sampled_from(["=", "!=", "~", "<", ">="]),
    SCALARS,
    st.sampled_from(["*[Key{}]", "*.items[Key{}]", "*.items[*][Key{}].Key"]),
)
def test_the_index_never_loses_a_match(values, operator, wanted, form):
    pipeline = Pipeline(LINES)
    pipeline.live = False
    connection, history = pipeline.new_connection(), History(pipeline, 1 << 30)
    lines = [json.dumps({"Key": value, "items": [{"Key": value}]}) + "\n" for value in values]
    messages = [connection.read("client", "binary", line.encode(), 0) for line in lines]
    history.add(messages)
    text = form.format(operator + json.dumps(wanted))
    test, selector = compile_query(history, LINES, text, "", None), Selector(text, LINES)
    assert list(map(test, history.entries)) == list(map(selector.matches, messages))
