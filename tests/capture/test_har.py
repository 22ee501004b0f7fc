import gzip
import json
from pathlib import Path

import pytest

from midwire import UsageError
from midwire.capture import open_capture, write_capture
from tests.support import chromium
from tests.support.captures import SAMPLES, holds, said, shown_messages
from tests.support.replays import transcript
from tests.support.websocket import serving


def socket(url, *frames, headers=()):
    return {
        "startedDateTime": "2027-01-15T08:00:00.000Z",
        "request": {"url": url, "headers": [{"name": n, "value": v} for n, v in headers]},
        "response": {"status": 101, "statusText": "Switching Protocols", "headers": []},
        "_webSocketMessages": [
            {"type": type, "time": 1_800_000_000 + second, "opcode": opcode, "data": data}
            for second, type, opcode, data in frames
        ],
    }


def har(path, *entries):
    path.write_text("\ufeff" + json.dumps({"log": {"entries": entries}}, indent=2), newline="\r\n")
    return path


def test_a_file_that_chromiums_developer_tools_saved():
    path = Path(__file__).with_name("chromium.har")
    messages = ['{"type":"say","text":"hé"}'.encode(), b"\0\1\xff", b""]
    assert said(path) == [(side, data) for side in ("client", "server") for data in messages]
    assert [each.kind for each in open_capture(path)][1:5] == [
        "request",
        "response",
        "text",
        "binary",
    ]


def test_sockets_are_read_in_the_order_of_their_messages(cli):
    chat = socket(
        "wss://game.test/chat?token=abcdefabcdefabcdef",
        (1, "send", 1, '{"say": "é"}'),
        (3, "receive", 2, "AAH/"),
        headers=[("Cookie", "sid=very-secret-cookie")],
    )
    page = {"request": {"url": "https://game.test/"}, "response": {"status": None}}
    path = har(cli.folder / "a.har", page, chat, socket("ws://[::1]:81", (2, "receive", 1, "")))
    assert said(path) == [
        ("client", '{"say": "é"}'.encode()),
        ("server", b""),
        ("server", b"\0\1\xff"),
    ]
    assert str(open_capture(path).server) == "wss://game.test:443"
    assert len(shown_messages(cli, path, "--port", 81)) == 1
    cli("convert", path, "a.jsonl")
    assert not holds(cli.folder / "a.jsonl", b"very-secret-cookie")
    assert (
        b"GET /chat?token=abcdefabcdefabcdef " in list(open_capture(cli.folder / "a.jsonl"))[1].data
    )


def test_ribbon_goes_to_har_and_is_known_again(cli):
    cli("convert", SAMPLES / "ribbon.jsonl", path := cli.folder / "game.har", "--reveal-secrets")
    assert open_capture(path).protocol.name == "ribbon"
    assert said(path) == said(SAMPLES / "ribbon.jsonl")


@pytest.mark.parametrize(
    ("entries", "complaint"),
    [
        ([socket("ws://a", (1, "SEND", 1, ""))], r"entries\[0\]: .*'SEND'"),
        ([], "no WebSocket messages"),
        ([socket("ws://a", (1, "send", 2, "?"))], r"entries\[0\]: message 0 .* not base64"),
        ([socket("ws://a", (1, "send", "text", ""))], r"entries\[0\]: .*opcode"),
    ],
)
def test_a_wrong_har_is_told_with_its_place(tmp_path, entries, complaint):
    with pytest.raises(UsageError, match=complaint):
        said(har(tmp_path / "a.har", *entries))


def test_a_cut_har(cli):
    assert "a.har, line 2, column" in cli.refuses("show", cli.write("a.har", '{"log": {\n"entr'))


@pytest.mark.parametrize(
    ("times", "seconds"),
    [
        ([1_800_000_001_000.0, 1_800_000_002_500.0], [1, 2.5]),
        ([1_800_000_001_000_000, "1800000002"], [1, 2]),
        (["2027-01-15T08:00:01Z", None], [1, 1]),
        ([-1, -1], [0, 0]),
        ([5000.0, 5002.5], [0, 2.5]),
    ],
)
def test_times_as_other_writers_give_them(tmp_path, times, seconds):
    entry = socket("ws://a", (1, "send", 1, "a"), (2, "receive", 1, "b"))
    for message, time in zip(entry["_webSocketMessages"], times, strict=True):
        message["time"] = time
    messages = open_capture(har(tmp_path / "a.har", entry)).messages()
    assert [each.time - 1_800_000_000 for each in messages] == seconds


@pytest.mark.parametrize("status", [200, 0, -1, None, "101"])
def test_messages_show_that_the_handshake_succeeded(tmp_path, status):
    entry = socket("wss://a", (1, "send", 1, "a"), (2, "receive", 1, "b"))
    entry["response"] = {"status": status, "statusText": None, "headers": None}
    write_capture(tmp_path / "a.pcap", open_capture(har(tmp_path / "a.har", entry)))
    assert said(tmp_path / "a.pcap") == [("client", b"a"), ("server", b"b")]


def test_an_attachment_is_not_sought_outside_the_folder(cli):
    (cli.folder / "inner").mkdir()
    cli.write("private.jsonl", '{"type": "send", "data": "private"}')
    lure = {"_resourceType": "websocket", "response": {"content": {"_file": "../private.jsonl"}}}
    result = cli("show", har(cli.folder / "inner/a.har", socket("ws://a"), lure))
    assert "private" not in result.stdout
    assert "WebSockets that were saved without messages (1)" in result.stderr


TALK = """url => new Promise(done => {
    const socket = new WebSocket(url);
    socket.onopen = () => socket.send("hé");
    socket.onmessage = () => socket.send(new Uint8Array([0, 255]));
    socket.onclose = () => done();
})"""


@pytest.mark.skipif(not chromium.PATH, reason="there is no chromium on PATH")
def test_each_kind_of_file_that_playwright_records(tmp_path):
    def handler(peer):
        peer.send(peer.recv())
        peer.recv()

    kinds = {
        "full.har": {},
        "minimal.har": {"record_har_mode": "minimal"},
        "attached.har": {"record_har_content": "attach"},
        "packed.zip": {},
    }
    with serving(handler) as port, chromium.chromium() as browser:
        for name, options in kinds.items():
            with browser.new_context(record_har_path=tmp_path / name, **options) as context:
                context.new_page().evaluate(TALK, f"ws://127.0.0.1:{port}/")
    text = "hé".encode()
    for name in kinds:
        assert said(tmp_path / name) == [("client", text), ("server", text), ("client", b"\0\xff")]
        for item in open_capture(tmp_path / name):
            assert item.time == pytest.approx((tmp_path / name).stat().st_mtime, abs=3600)


def test_a_har_holds_the_bodies_that_are_no_messages(cli):
    page = gzip.compress(b"<p>hi</p>")
    packed = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
    steps = (
        ("C", ("request", b"POST / HTTP/1.1\r\nContent-Length: 3\r\n\r\n")),
        ("C", ("body", b"a=1")),
        ("S", ("response", packed)),
        ("S", ("body", b"%x\r\n" % len(page))),
        ("S", ("body", page + b"\r\n0\r\n\r\n")),
        ("C", ("request", b"GET /a.png HTTP/1.1\r\n\r\n")),
        ("S", ("response", b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n")),
        ("S", ("body", b"\x89P")),
    )
    capture = transcript(cli, "websocket", *steps, transport="websocket")
    cli("convert", capture, "game.har", "--reveal-secrets")
    form, picture = json.loads((cli.folder / "game.har").read_text())["log"]["entries"]
    assert form["request"]["postData"]["text"] == "a=1"
    assert form["response"]["content"]["text"] == "<p>hi</p>"
    assert picture["response"]["content"]["text"] == "iVA="
