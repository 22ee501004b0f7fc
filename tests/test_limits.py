"""The engine's stated limits, just below and just above."""

import pytest

from midwire import Pipeline, UsageError, load_protocol
from midwire.pipeline.tally import Tally
from midwire.render import TextFormat
from midwire.render.detail import LONGEST_DUMP
from midwire.render.text import LONGEST_SUMMARY
from midwire.transports.http import MAX_HEAD, HttpLayer
from midwire.transports.websocket import WebSocketLayer
from midwire_plugins.faults.duplicate import MOST_COPIES, duplicate
from midwire_plugins.override.rules_file import LARGEST_FILE, read_rules
from tests.support.tetrinet import chat
from tests.support.websocket import REQUEST

TETRINET = load_protocol("tetrinet")
pytestmark = pytest.mark.parametrize("over", [0, 1], ids=["at", "over"])


def read(data):
    return Pipeline(TETRINET).new_connection().read("server", "binary", data, 0)


def refused(call, *arguments):
    try:
        call(*arguments)
    except UsageError:
        return True
    return False


def test_a_rules_file(tmp_path, over):
    (path := tmp_path / "rules.toml").write_text("#" * (LARGEST_FILE + over))
    assert refused(read_rules, path, TETRINET) == over


def test_copies(over):
    assert refused(duplicate, MOST_COPIES + over) == over


def test_a_websocket_head(over):
    framer = HttpLayer("client", WebSocketLayer("client", 1 << 20))
    packets = framer.feed(REQUEST.replace(b"id=1", b"a" * (4 + MAX_HEAD - len(REQUEST) + over)))
    assert (len(packets), bool(framer.failure)) == (1 - over, over)


def test_the_frames_of_a_fragmented_message(over):
    framer = WebSocketLayer("server", 200)
    packets = framer.feed(b"\x02\x00" + b"\x00\x00" * (799 + over) + b"\x80\x00")
    assert (len(packets), bool(framer.failure)) == (1 - over, over)


def test_a_tetrinet_integer(over):
    assert bool(read(b"lvl 1 %b\xff" % (b"9" * (100 + over))).error) == over


def test_a_text_line(over):
    text = "x" * (LONGEST_SUMMARY - len("pline        player=1 text=''") + over)
    assert ("1 more characters" in TextFormat().render([read(chat(text))])) == over


def test_a_hex_dump(over):
    message = read(chat("x" * (LONGEST_DUMP - len(chat("")) + over)))
    assert ("1 more bytes" in TextFormat(verbose=True).render([message])) == over


def test_names_in_the_summary(over):
    tally = Tally()
    tally.count([read(b"word%d\xff" % number) for number in range(200 + over)])
    assert (tally.names["(others)"], tally.names.total()) == (over, 200 + over)
