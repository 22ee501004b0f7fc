"""What spares the log work on a large or an edited message changes nothing that it shows."""

import json

import cbor2
import msgpack
import pytest

from midwire import Pipeline, load_protocol
from midwire.render import TextFormat, summarize
from midwire.render.text import LONGEST_SUMMARY

ENCODERS = {
    "json": lambda fields: json.dumps(fields).encode() + b"\n",
    "msgpack": msgpack.packb,
    "cbor": cbor2.dumps,
}


def read(fields, format="json"):
    connection = Pipeline(load_protocol(format)).new_connection()
    return connection.read("client", "binary", ENCODERS[format](fields), 0)


@pytest.mark.parametrize("item", ["", "text", 1, [], [[[]]], {"a": {"b": [1, "c"]}}], ids=repr)
def test_a_line_starts_as_the_whole_would(item):
    message = read({"n": 1, "items": [item] * 30_000, "last": "x" * 5000})
    start = f"{message.name:12} {summarize(message)}"[:LONGEST_SUMMARY]
    assert (
        TextFormat()
        .render([message])
        .endswith(f"{start}... ({len(message.data):,} bytes in all)\n")
    )


@pytest.mark.parametrize("before", [0, 65_530, 131_060, 200_000])
@pytest.mark.parametrize("after", [0, 65_530, 131_060, 200_000])
def test_a_secret_that_an_edit_removed_is_hidden(before, after):
    message = read({"a": "x" * before, "b": "password=sesame", "c": "x" * after})
    message.set(("b",), "none")
    message.commit_edits("test")
    assert b"sesame" not in message.redacted().original
    assert "sesame" not in TextFormat().render([message])


@pytest.mark.parametrize("format", ENCODERS)
@pytest.mark.parametrize("old", [1, True, "a", 0.5, None])
@pytest.mark.parametrize("new", [-(2**63) + 1, 300, False, '\0"\\', "\udcc3\udca9", (1,), 0.1])
def test_edited_fields_are_those_of_the_bytes(format, old, new):
    message = read({"a": [{"b": old}], "c": 2}, format)
    message.set(("a", 0, "b"), new)
    message.commit_edits("test")
    assert repr(message.view) == repr(message.type.grammar.decode(message.data))


@pytest.mark.parametrize("place", [0, 98, 99, 100, 199, 248])
def test_a_label_counts_anywhere_in_a_long_list(place):
    items = [0] * 250
    items[place : place + 2] = "--password", "sesame"
    assert read({"items": items}).redacted().view["items"][place + 1] == "<hidden>"
