"""The limits of one message's detail, just below and just above."""

import json

import pytest
import trio

from midwire import Pipeline, load_protocol
from midwire_plugins.inspector.detail import describe_message

pytestmark = pytest.mark.parametrize("over", [0, 1], ids=["at", "over"])


def record_of(count):
    data = json.dumps({f"n{number}": 1 for number in range(count)}).encode() + b"\n"
    return Pipeline(load_protocol("lines")).new_connection().read("client", "binary", data, 0)


def test_fields(over):
    message = record_of(5000 + over)
    detail = trio.run(describe_message, message, None)
    assert (detail["fields"][-1]["path"], detail["cut_short"]) == ("n4999", over)
    assert detail["hex"] == message.data.hex()


def test_changes(over):
    message = record_of(200 + over)
    message.fields = dict.fromkeys(message.view, 2)
    message.commit_edits("test")
    detail = trio.run(describe_message, message, None)
    assert (len(message.changes), len(detail["changes"])) == (200 + over, 200)
