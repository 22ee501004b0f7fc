"""Undelivered messages and waiting bytes, from the engine to every file and view."""

import json

import pytest

from midwire import Event, Pipeline, load_protocol
from midwire.capture import open_capture, write_capture
from tests.support.captures import SAMPLES, said, shown, story

REASON = "the server closed it"
WAITING = "7 bytes wait for the end of a line"


@pytest.fixture
def capture(cli):
    connection = Pipeline(load_protocol("websocket")).new_connection()
    sent, held, injected = (
        connection.read("client", "text", data, 1.8e9) for data in (b"sent", b"held", b"injected")
    )
    held.undelivered = injected.undelivered = REASON
    held.remarks = ("delay 5s",)
    injected.injected, injected.by = True, "me"
    waiting = Event("waiting", connection, 1.8e9, "server", WAITING)
    write_capture(cli.folder / "a.jsonl", [sent, waiting, held, injected])
    return cli.folder / "a.jsonl"


def test_they_come_back_as_they_were(capture):
    assert [
        (each.undelivered, each.dropped, each.injected, each.remarks)
        for each in open_capture(capture).messages()
    ] == [("", False, False, ()), (REASON, False, False, ("delay 5s",)), (REASON, False, True, ())]


def test_every_form_of_show_tells_of_them(cli, capture):
    _, sent, waiting, held, injected = cli("show", capture).stdout.splitlines()
    assert "undelivered" not in sent
    assert waiting.endswith(f"server> (waiting)    {WAITING}")
    assert held.endswith(f"[delay 5s; undelivered: {REASON}]")
    assert injected.endswith(f"[injected by me; undelivered: {REASON}]")
    _, sent, waiting, held, _ = shown(cli, capture)
    assert (waiting["event"], waiting["text"]) == ("waiting", WAITING)
    assert (held["undelivered"], "dropped" in held, "undelivered" in sent) == (REASON, False, False)
    assert (
        "2 undelivered, 1 injected, 0 undecodable, 1 wait"
        in cli("show", capture, "--summary").stdout
    )


def test_a_reader_that_knows_only_dropped_does_not_take_them_for_sent(capture):
    stored = json.loads(capture.read_text().splitlines()[-1])["fate"]
    assert (stored["dropped"], stored["remarks"]) == (True, ["undelivered"])


@pytest.mark.parametrize("name", ["a.pcap", "a.pcapng", "a.har"])
def test_other_formats_hold_only_what_was_sent(cli, capture, name):
    cli("convert", capture, name)
    assert said(cli.folder / name, "websocket") == [("client", b"sent")]
    assert WAITING.encode() not in (cli.folder / name).read_bytes()


@pytest.mark.parametrize("marked", ["batch", "parts"])
def test_a_batch_is_undelivered_with_all_its_parts(tmp_path, marked):
    batch = next(
        item for item in open_capture(SAMPLES / "ribbon.jsonl") if getattr(item, "parts", ())
    )
    for message in [batch] if marked == "batch" else batch.parts:
        message.undelivered = REASON
    write_capture(tmp_path / "a.jsonl", [batch])
    _, again = open_capture(tmp_path / "a.jsonl")
    assert {message.undelivered for message in (again, *again.parts)} == {REASON}
    write_capture(tmp_path / "a.har", [batch])
    assert (
        json.loads((tmp_path / "a.har").read_text())["log"]["entries"][0]["_webSocketMessages"]
        == []
    )


def test_an_event_may_be_undelivered_too(cli):
    connection = Pipeline(load_protocol("websocket")).new_connection()
    ping = Event("ping", connection, 1.8e9, "client", data=b"1", undelivered=REASON)
    write_capture(cli.folder / "a.jsonl", [connection.read("client", "text", b"hi", 1.8e9), ping])
    assert cli("show", "a.jsonl").stdout.endswith(f"'1'  [undelivered: {REASON}]\n")
    assert shown(cli, "a.jsonl")[-1]["undelivered"] == REASON
    cli("convert", "a.jsonl", "a.pcap")
    assert story(cli.folder / "a.pcap")[-1] == b"hi"
