"""The history's stated limits, just below and just above."""

import pytest

from midwire import Pipeline, Selector, UsageError, load_protocol
from midwire.api import start_proxy
from midwire.api.history import History
from midwire.api.live import HISTORY


@pytest.mark.parametrize("over", [0, 1], ids=["at", "over"])
@pytest.mark.parametrize(("count", "size"), [(10_000, 1), (16, 16 << 20)], ids=["length", "bytes"])
def test_the_oldest_is_forgotten(count, size, over):
    connection, history = Pipeline(load_protocol("raw")).new_connection(), History(HISTORY)
    sent = [bytes(size)] * count + [b"x"] * over
    messages = [connection.read("client", "binary", data, 0) for data in sent]
    history.observe(messages)
    assert list(history.messages) == messages[over:]
    assert ("forgotten" in history.describe()) == over


def test_a_negative_length_is_refused(peers):
    with pytest.raises(UsageError, match="history"):
        start_proxy("raw", peers.dead_port(), history=-1).close()


def test_an_answer_that_may_lack_a_forgotten_message_is_refused():
    protocol, history = load_protocol("lines"), History(2)
    connection = Pipeline(protocol).new_connection()
    lines = [b'{"type":"%b"}\n' % name for name in (b"old", b"old", b"new")]
    history.observe([connection.read("client", "binary", line, 0) for line in lines])
    assert len(history.matching(Selector("new", protocol))) == 1
    assert history.matching(Selector("server:*", protocol)) == []
    for selector in "old", "*":
        with pytest.raises(UsageError, match="forgotten 1 "):
            history.matching(Selector(selector, protocol))
