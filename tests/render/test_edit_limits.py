"""How much of an edit a text line shows, just below and just above."""

import json

import pytest

from midwire import Pipeline, load_protocol
from midwire.render import JsonFormat, TextFormat

pytestmark = pytest.mark.parametrize("over", [0, 1], ids=["at", "over"])


def edited(fields):
    """The text line and the JSON changes of a message whose fields were all 0."""
    data = json.dumps(dict.fromkeys(fields, 0)).encode() + b"\n"
    message = Pipeline(load_protocol("lines")).new_connection().read("client", "binary", data, 0)
    message.fields = fields
    message.commit_edits("test")
    return TextFormat().render([message]), json.loads(JsonFormat().render([message]))["changes"]


def test_the_number_of_edits(over):
    line, changes = edited({f"n{number}": 1 for number in range(12 + over)})
    assert (line.count("0 -> 1"), "and 1 more" in line, len(changes)) == (12, over, 12 + over)


def test_an_edits_value(over):
    line, [change] = edited({"a": (value := "x" * (200 - len("''") + over))})
    assert ("1 more characters" in line, change["new"]) == (over, value)
