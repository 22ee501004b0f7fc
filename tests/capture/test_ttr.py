import json

from midwire.capture import open_capture
from tests.support.captures import said


def frames_by_connection(path):
    streams = {}
    for message in open_capture(path).messages():
        assert (message.name, message.error) == ("replay", None)
        streams.setdefault(message.connection.id, []).extend(message.view["data"]["frames"])
    return list(streams.values())


def test_real_replays_give_every_event(corpus):
    solo, match = corpus / "ribbon/replays/40l.ttr", corpus / "ribbon/replays/league-2022.ttrm"
    assert frames_by_connection(solo) == [json.loads(solo.read_text())["data"]["events"]]
    rounds = json.loads(match.read_text())["data"]
    streams = [stream["events"] for round in rounds for stream in round["replays"]]
    assert frames_by_connection(match) == streams
    owners = {each.view["data"]["listenID"] for each in open_capture(match).messages()}
    assert owners == {player["user"]["username"] for player in rounds[0]["board"]}


def test_another_layout_with_nothing_but_its_events(cli):
    events = [
        {"frame": 0, "type": "start"},
        {"frame": 95, "type": "keydown", "data": {"key": "hold", "subframe": 0, "new": [1]}},
        {"type": "unheard-of"},
    ]
    layout = {"replay": {"rounds": [[{"username": "bob", "replay": {"events": events}}]]}}
    path = cli.write("new.ttrm", "\ufeff" + json.dumps(layout))
    assert frames_by_connection(path) == [events]
    cli("convert", path, "game.pcapng")
    assert said(cli.folder / "game.pcapng") == said(path)


def test_a_file_without_events(cli):
    assert "a.ttr: not a TETR.IO replay" in cli.refuses("show", cli.write("a.ttr", '{"data": 1}'))
