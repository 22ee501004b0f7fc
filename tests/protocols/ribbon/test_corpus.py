"""Real frames, and the bytes of real clients."""

import json

import pytest

from midwire import Pipeline, load_protocol
from midwire.grammar import Grid
from midwire.render import summarize
from tests.support.ribbon import messages_in


@pytest.fixture(scope="module")
def recordings(corpus):
    files = sorted((corpus / "ribbon/packets").glob("*.jsonl"))
    assert files
    return [list(map(json.loads, file.read_text().splitlines())) for file in files]


def test_every_packet_decodes_and_is_forwarded_identically(cli, upstream, recordings):
    proxy = cli.proxy("ribbon", upstream.port, "--format", "json", "--reveal-secrets")
    expected = []
    for lines in recordings:
        link = upstream.meet(proxy)
        for line in lines:
            packet = bytes.fromhex(line["hex"])
            arrived = link.carry(line["from"], packet)
            if b"endpoint" in packet:  # the one thing that has to change
                origin = f"ws://127.0.0.1:{proxy.port}/midwire/".encode()
                assert origin in arrived and len(messages_in(arrived)) == len(line["messages"])
            else:
                assert arrived == packet
            expected += [(line["from"], message) for message in line["messages"]]
    logged = proxy.stop().messages()
    assert len(logged) == len(expected)
    for entry, (sender, message) in zip(logged, expected, strict=True):
        assert (entry["from"], entry["name"]) == (sender, message["command"])
        if changes := entry.get("changes"):
            assert all(change["path"].endswith("data.endpoint") for change in changes)
        else:
            assert entry["fields"] == message
        assert "notes" not in entry


def test_real_frames_fit_their_shapes_and_are_shown_as_play(recordings):
    protocol = load_protocol("ribbon")
    connection, scene, boards = Pipeline(protocol).new_connection(), None, 0
    for line in (line for lines in recordings for line in lines):
        packet = connection.read(line["from"], "binary", bytes.fromhex(line["hex"]), 0)
        for message in packet.parts or [packet]:
            if message.name in ("replay", "iges"):
                assert list(message.type.shape.problems(message.view)) == []
                assert summarize(message).startswith("id=")
                scene = protocol.follow(scene, message)
                grids = [each for each in protocol.draw(scene, message) if isinstance(each, Grid)]
                assert not any("?" in row for grid in grids for row in grid.rows)
                boards += len(grids)
    assert boards > 20
