import json

import trio

from midwire import Pipeline, load_protocol
from midwire_plugins.inspector.history import TrafficHistory
from midwire_plugins.inspector.packed_numbers import MOST_WALKED
from midwire_plugins.inspector.plot import Plot


def history_of(records, *, live=False, limit=1 << 30):
    pipeline = Pipeline(load_protocol("lines"))
    pipeline.live = live
    connection, history = pipeline.new_connection(), TrafficHistory(pipeline, limit)
    lines = [json.dumps({"type": "t"} | record).encode() + b"\n" for record in records]
    history.add([connection.read("client", "binary", line, at) for at, line in enumerate(lines)])
    return history


def points(history, span=None):
    plot = Plot(history, "t", ("x",))
    while (described := trio.run(plot.describe, None, span))["unread"]:
        pass
    return [point for series in described["series"] for point in series["points"]]


def test_no_spike_is_lost_and_a_span_shows_every_point():
    values = [{1234: 99, 4321: -99}.get(at, at % 7) for at in range(5000)]
    history = history_of({"x": value} for value in values)
    outline = points(history)
    assert len(outline) < 700 and {(1234, 99, 1234), (4321, -99, 4321)} <= set(outline)
    assert points(history, [100, 199]) == [(at, values[at], at) for at in range(100, 200)]


def test_only_finite_numbers_are_plotted_wherever_they_stand_and_indexed_or_not():
    late = {f"n{number}": 0 for number in range(MOST_WALKED)} | {"x": 2.5}
    records = [{"x": 1}, {"x": True}, {"x": "3"}, {"x": 10**400}, {}, late, {"type": "u", "x": 4}]
    for live in False, True:
        assert points(history_of(records, live=live)) == [(0, 1, 0), (5, 2.5, 5)]


def test_a_connection_whose_messages_were_evicted_unread_is_known():
    records = [{"x": at} for at in range(500)]
    assert len(history_of(records, live=True, limit=20_000).unfollowed) == 1
    assert not history_of(records, limit=20_000).unfollowed
