"""Looking into captures."""

import json
from pathlib import Path

from midwire import Event
from midwire.capture import open_capture

SAMPLES = Path(__file__).parents[2] / "captures"


def said(path, protocol=None, port=None):
    """Who sent which bytes."""
    return [(each.sender, each.data) for each in open_capture(path, protocol, port).messages()]


def story(path, protocol=None):
    """Each message's bytes and each event's kind, in order."""
    items = open_capture(path, protocol)
    return [item.kind if isinstance(item, Event) else item.data for item in items]


def shown(cli, *arguments):
    lines = cli("show", *arguments, "--format", "json").stdout.splitlines()
    return [json.loads(line) for line in lines]


def shown_messages(cli, *arguments):
    return [entry for entry in shown(cli, *arguments) if "name" in entry]


def holds(path, secret):
    """Whether a file gives `secret` away, as it is or in hex."""
    content = path.read_bytes()
    return secret in content or secret.hex().encode() in content


def write_lines(path, messages, protocol="tetrinet"):
    """A capture of one TCP connection, with a second between its `(sender, data)` messages."""
    with path.open("w") as file:
        print(json.dumps({"midwire": "capture", "version": 1, "protocol": protocol}), file=file)
        opening = {"time": 1_800_000_000, "conn": 1, "event": "open", "transport": "tcp"}
        print(json.dumps(opening), file=file)
        for second, (sender, data) in enumerate(messages, 1_800_000_000):
            file.write(f'{{"time":{second},"conn":1,"from":"{sender}","hex":"{data.hex()}"}}\n')
    return path
