"""Construct's own `parse` reads every recorded packet as the engine does."""

import json
from pathlib import Path

from midwire import Pipeline
from midwire.protocols import ribbon

CAPTURE = Path(__file__).parents[3] / "captures/ribbon.jsonl"
CONSTRUCTS = {
    "client": {each.name: each for each in ribbon.SERVER + ribbon.BOTH_SIDES + ribbon.CLIENT},
    "server": {each.name: each for each in ribbon.CLIENT + ribbon.BOTH_SIDES + ribbon.SERVER},
}


def check(packets):
    connection, names = Pipeline(ribbon.protocol).new_connection(), set()
    for sender, data in packets:
        packet = connection.read(sender, "binary", data, 0)
        for message in [packet, *packet.parts]:
            construct = CONSTRUCTS[sender].get(message.name) or ribbon.any_other(message.name)
            parsed = dict(construct.parse(message.data))
            parsed.pop("_io", None)
            if parsed.get("last_id", 0) is None:  # the engine leaves out what is absent
                del parsed["last_id"]
            assert parsed == message.view and not message.error
            names.add(message.name)
    assert {"replay", "ping", "hello"} <= names


def test_the_capture():
    lines = map(json.loads, CAPTURE.read_text().splitlines())
    packets = [line for line in lines if "hex" in line and "event" not in line]
    check((line["from"], bytes.fromhex(line["hex"])) for line in packets)


def test_the_corpus(corpus):
    files = sorted((corpus / "ribbon/packets").glob("*.jsonl"))
    lines = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    check((line["from"], bytes.fromhex(line["hex"])) for line in lines)
