"""Ribbon's stated limits, just below and just above."""

import functools

import pytest

from midwire import Address, Options, Pipeline, load_protocol
from midwire.protocols.ribbon import altered
from midwire.protocols.ribbon.renumbering import IdMap
from midwire.protocols.ribbon.sessions import Session, Sessions
from midwire.testing import Conversation
from tests.support import ribbon as r

pytestmark = pytest.mark.parametrize("over", [0, 1], ids=["at", "over"])

CHAT = r.standard(r.chat(1))


@pytest.fixture
def pipeline():
    return Pipeline(load_protocol("ribbon"))


@pytest.fixture
def read(pipeline):
    return lambda data: pipeline.new_connection().read("server", "binary", data, 0)


def test_nesting(read, over):
    wrappers = [r.buffer] * 2 + [r.batch] * (30 + over)
    whole = read(functools.reduce(lambda inner, wrap: wrap(inner), wrappers, CHAT))
    assert [part.data for part in whole.parts] == [CHAT] * (1 - over)
    assert ("32 deep" in str(whole.error)) == over


def test_entries_of_all_levels_count_together(read, over):
    whole = read(r.batch(r.batch(*[r.PING] * 10_000), *[r.PING] * (9_999 + over)))
    assert len(whole.parts) == 19_999 * (1 - over)
    assert ("20,000 entries" in str(whole.error)) == over


def test_a_name(read, over):
    name = "x" * (100 + over)
    assert read(r.standard({"command": name})).name == ("unknown" if over else name)


def test_drops_that_are_remembered(over):
    ids, last = IdMap(), 100_000 + over
    for number in range(1, last + 1):
        ids.count(number, dropped=True)
    assert (ids.was_dropped(1), ids.is_forgotten(1), ids.outgoing(last + 1)) == (not over, over, 1)


def test_edits_that_are_kept_and_older_ones_are_not_resent(monkeypatch, over):
    monkeypatch.setattr(altered, "STORE_BYTES", 1)  # one packet in each of the two
    sent = [r.chat(number) for number in range(1, 3 + over)]
    with Conversation("ribbon", options=Options(set=("chat.data=edited",))) as talk:
        for message in sent:
            talk.from_client(r.standard(message))
        hello = talk.from_client(r.standard({"command": "hello", "packets": sent}))
    assert hello.view["packets"] == [r.chat(1 + over, "edited"), r.chat(2 + over, "edited")]
    assert ("1 left out" in str(hello.remarks)) == over


def test_closed_conversations(pipeline, over):
    known = Sessions(pipeline)
    pipeline.connections[-1] = pipeline.new_connection(id=-1)
    known.name(Session(-1), "open")
    for number in range(1024 + over):
        known.name(Session(number), str(number))
    assert set(known.by_socket_id) == {"open", *map(str, range(over, 1024 + over))}


def test_endpoints(pipeline, over):
    known, session = Sessions(pipeline), Session(1)
    paths = [known.path_for(session, Address("localhost", port, "ws")) for port in range(8 + over)]
    assert list(known.by_path) == paths[over:]
