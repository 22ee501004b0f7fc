"""The stated limits of a replay, just below and just above."""

import json

import pytest

from midwire import Pipeline, load_protocol
from midwire.replay import opening_of
from midwire.replay.monitor import Monitor
from tests.replay.test_answers import Table

pytestmark = pytest.mark.parametrize("over", [0, 1], ids=["at", "over"])


def difference(recorded, live):
    table = Table()
    table.round([json.dumps(recorded)], [json.dumps(live)])
    assert table.kinds() == ["changed"]
    return table.outcome.differences[0].text


def has_opening(*conversations):
    pipeline, items = Pipeline(load_protocol("lines")), []
    for senders in conversations:
        connection = pipeline.new_connection()
        items += [connection.read(sender, "binary", b"a\n", 0) for sender in senders]
    return bool(opening_of(items))


# The newest answer's bytes are not counted, so that one of any size can wait.
@pytest.mark.parametrize(("count", "size"), [(20_000, 8), (16 + 1, 1 << 20)])
def test_answers_that_come_early(count, size, over):
    table = Table("raw")
    for number in range(count + over):
        table.answers.arrive(table.read(b"%8d" % number + bytes(size - 8)))
    found = table.outcome.differences
    assert [(each.kind, "ahead of the" in each.text) for each in found] == [
        ("unexpected", True)
    ] * over


def test_differences_that_are_shown(over):
    table = Table()
    table.round([], ["a"] * (100 + over))
    assert (len(table.kinds()), table.outcome.different) == (100, 100 + over)


def test_the_fields_of_a_difference(over):
    keys = [f"field{number}" for number in range(8 + over)]
    text = difference(dict.fromkeys(keys, 1), dict.fromkeys(keys, 2))
    assert (text.count("recorded 1, got 2"), "and 1 more" in text) == (8, over)


def test_a_value_in_a_difference(over):
    text = difference({"a": "x"}, {"a": "y" * (160 - len("''") + over)})
    assert ("1 more characters" in text) == over


def test_a_targets_output(over):
    size = (32 << 10) + over
    monitor = Monitor()
    monitor.feed(b"x" * size)
    assert len(monitor.output) == (16 << 10 if over else size)


def test_messages_up_to_the_first_answer(over):
    assert has_opening(["client"] * (63 + over) + ["server"]) != over


def test_connections_up_to_the_first_answer(over):
    assert has_opening(*[["client"]] * (15 + over), ["client", "server"]) != over
