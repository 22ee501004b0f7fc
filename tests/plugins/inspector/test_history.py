import functools
import gc
import json
import time
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midwire import Pipeline, Selector, load_protocol
from midwire.api import start_proxy
from midwire_plugins.inspector import Inspector
from midwire_plugins.inspector.history import TrafficHistory
from midwire_plugins.inspector.query import Query
from tests.support.inspector import Refusal, Talk
from tests.support.tetrinet import chat, newgame

CACHE = type(functools.cache(len))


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
    assert numbers("", "fault") == []
    assert numbers("lvl", "undecodable") == [4]
    with pytest.raises(Refusal, match="did you mean 'newgame'"):
        talk.rows("newgam")


def test_a_full_history_evicts_the_oldest_and_says_so(peers):
    upstream, inspector = peers.server(), Inspector(history_bytes=100_000)
    with start_proxy("tetrinet", f"127.0.0.1:{upstream.port}") as proxy:
        proxy.add_plugin(inspector)
        client, server = upstream.meet(proxy)
        with Talk(inspector.link) as talk:
            talk.rows("pline[player=2]")
            client.send(said := b"".join(chat(number, 1 + number % 2) for number in range(1000)))
            server.expect(said)
            state = talk.until(lambda state: "text='999'" in str(state["rows"]))
            assert 0 < state["count"] < 500 and state["evicted"] > 500
            with pytest.raises(Refusal, match="no longer in the history"):
                talk.select(position=state["base"] - 1000)


def _cells(number):
    return b'f 1 "' + b"33" * (1 + number % 9) + b"\xff"


@pytest.mark.parametrize(
    ("protocol", "make", "edit"),
    [
        ("tetrinet", _cells, None),
        ("tetrinet", chat, {"player": 2, "text": "edited"}),
        ("tetrinet", lambda number: b"nonsense%d\xff" % number, None),
        ("lines", lambda number: b'{"token":"t","n":[%d,{},[]]}\n' % number, None),
        ("raw", lambda number: b"%8d" % number * 100, None),
    ],
)
def test_the_limit_is_on_what_history_really_costs(protocol, make, edit):
    limit, pipeline = 400_000, Pipeline(load_protocol(protocol))
    pipeline.live = False
    connection, history = pipeline.new_connection(), TrafficHistory(pipeline, limit)
    tracemalloc.start()
    while history.first < len(history.entries) or not history.first:
        message = connection.read("client", "binary", make(history.end), time.time())
        if edit:
            message.fields = dict(edit)
            message.commit_edits("test")
        history.add([message])
    # The overview and the engine's caches keep the latest names, under limits of their own.
    del history.overview
    for cache in [each for each in gc.get_objects() if type(each) is CACHE]:
        cache.cache_clear()
    gc.collect()
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert limit * 0.4 < used < limit * 1.15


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
    connection, history = pipeline.new_connection(), TrafficHistory(pipeline, 1 << 30)
    lines = [json.dumps({"Key": value, "items": [{"Key": value}]}) + "\n" for value in values]
    messages = [connection.read("client", "binary", line.encode(), 0) for line in lines]
    history.add(messages)
    text = form.format(operator + json.dumps(wanted))
    test, selector = Query(history, LINES, text, "", None).passes, Selector(text, LINES)
    assert list(map(test, history.entries)) == list(map(selector.matches, messages))
