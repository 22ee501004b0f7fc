"""The page itself, in Chromium."""

import re
import socket
import tomllib

import msgpack
from playwright.sync_api import expect
from websockets.sync.client import connect

from midwire.capture import open_capture
from tests.support.command import PATIENCE
from tests.support.inspector import LINK
from tests.support.page import box, field, intercept, press, row, visit
from tests.support.tetrinet import chat, newgame
from tests.support.websocket import serving


def test_an_intercepted_newgame_is_edited_in_the_form_and_becomes_a_rule(inspect, page):
    run = inspect("tetrinet")
    visit(page, run.link)
    intercept(page, "newgame")
    run.server.send(newgame())
    box(page, "starting_level").fill("0")
    press(page, "Forward")
    expect(field(page, "starting_level")).to_contain_text("should be integer, 1 or more")
    box(page, "starting_level").fill("42")
    press(page, "Forward")
    run.client.expect(newgame(42))

    row(page, "edited").click()
    expect(page.locator(".change")).to_have_text("starting_level1→42by inspector")
    expect(page.locator("figure.bars").first).to_contain_text("line15%")
    page.locator("#intercept-on").uncheck()
    press(page, "Make rule")
    expect(page.locator("#rule-count")).to_have_text("1")
    run.server.send(newgame())
    run.client.expect(newgame(42))

    page.click("#rules")
    page.get_by_label("Messages").last.fill("pline")
    page.get_by_label("Fault").last.select_option("duplicate")
    press(page, "Add")
    page.get_by_role("switch", name="server:newgame").uncheck()
    press(page, "Copy as TOML")
    expect(page.locator("#rules-copy")).to_have_text("Copied")
    assert tomllib.loads(page.evaluate("navigator.clipboard.readText()"))["rule"] == [
        {"match": "newgame", "from": "server", "set": {"starting_level": 42}, "enabled": False},
        {"match": "pline", "duplicate": True},
    ]
    run.server.send(newgame() + chat("twice"))
    run.client.expect(newgame() + chat("twice") * 2)
    page.keyboard.press("Escape")

    intercept(page, "newgame")
    run.server.send(newgame(3))
    expect(page.locator("#held")).to_contain_text("1 held")
    page.close()
    run.client.expect(newgame(3))


def test_looking(inspect, page, tmp_path):
    run = inspect("tetrinet")
    markup = "<img/src=x/onerror=alert(1)>"
    run.server.send(f"playerjoin 1 {markup}\xff".encode("latin-1") + b'f 1 "33\xfflvl 1 x9\xff')
    visit(page, run.link)
    assert "token" not in page.url
    page.reload()

    row(page, "playerjoin").click()
    expect(field(page, "nickname")).to_contain_text(markup)
    expect(page.locator("figure.grid")).to_have_text(f"1 {markup}")
    assert page.locator("main img").count() == 0
    field(page, "player").hover()
    expect(page.locator(".hex .lit")).to_have_text(["31"])
    page.locator(".hex span").nth(15).hover()
    expect(page.locator(".field.lit")).to_contain_text("nickname")

    page.keyboard.press("ArrowDown")
    expect(page.locator("#detail h2")).to_have_text("f")
    corner = "c => [...c.getContext('2d').getImageData(10, 10, 1, 1).data]"
    assert page.locator("canvas").evaluate(corner) == [0x3B, 0x82, 0xF6, 255]
    page.keyboard.press("End")
    expect(page.locator(".callout.bad")).to_contain_text("level at byte 6")
    expect(page.locator(".hex .stop")).to_have_text("78")

    page.fill("#filter-selector", "playerjoim")
    expect(page.locator("#filter-error")).to_contain_text("did you mean 'playerjoin'")
    page.fill("#filter-selector", "playerjoin, f")
    expect(page.locator("#list .name")).to_have_text(["playerjoin", "f"])
    with page.expect_download() as download:
        press(page, "Save")
    download.value.save_as(saved := tmp_path / download.value.suggested_filename)
    assert [message.name for message in open_capture(saved).messages()] == ["playerjoin", "f"]

    run.proxy.stop()
    expect(page.locator("#lost")).to_be_visible()


def test_a_long_list_follows_pauses_and_scrolls(inspect, page):
    run = inspect("tetrinet")
    visit(page, run.link)

    def say(numbers):
        run.server.send(said := b"".join(chat(f"n{number}.") for number in numbers))
        run.client.expect(said)

    say(range(3000))
    expect(row(page, "n2999.")).to_be_in_viewport()
    page.locator("#list").evaluate("list => list.scrollTop = list.scrollHeight / 2")
    expect(page.locator("#follow")).to_have_text("Paused")
    say(range(3000, 4000))
    expect(page.locator("#status-count")).to_have_text("4,001 rows")
    expect(row(page, "n1505.")).to_be_in_viewport()
    assert page.locator("#list .row").count() < 200

    page.fill("#filter-text", "n77.")
    expect(page.locator("#list .row")).to_have_count(1)
    row(page, "n77.").click()
    page.fill("#filter-text", "")
    expect(row(page, "n78.")).to_be_in_viewport()
    page.keyboard.press("Escape")
    page.keyboard.press("f")
    expect(row(page, "n3999.")).to_be_in_viewport()


def test_injecting_and_sending_again(inspect, page):
    run = inspect("tetrinet")
    visit(page, run.link)
    press(page, "Inject")
    page.keyboard.type("pline\n")
    box(page, "text").fill("hello")
    page.keyboard.press("Control+Enter")
    run.client.expect(chat("hello", player=0))

    row(page, "injected").click()
    press(page, "Edit and resend")
    box(page, "Send to").select_option("server")
    press(page, "Edit hex")
    box(page, "Bytes in hex").fill(chat("again").hex(" ").upper() + "\n")
    press(page, "Send")
    run.server.expect(chat("again"))
    expect(box(page, "text")).to_have_value("again")


def test_values_survive_the_browser(cli, page):
    def echo(socket):
        for message in socket:
            socket.send(message)

    data = {
        "big": 2**64 - 1,
        "whole": 2.0,
        "raw": b"\0\xff",
        "odd": "a\r\n\x1b\u202e",
        "list": [1.0],
    }
    edits = {"big": str(2**63 + 1), "whole": "3", "raw": "hex:ff00", "odd": r'"b\r\n\u0000"'}
    edited = {"big": 2**63 + 1, "whole": 3.0, "raw": b"\xff\0", "odd": "b\r\n\0", "list": [1.0, 5]}
    with serving(echo) as port:
        proxy = cli.proxy("websocket", f"ws://127.0.0.1:{port}", "--quiet", "--ui")
        visit(page, proxy.stderr.wait_for(LINK)[1])
        with connect(f"ws://127.0.0.1:{proxy.port}/?key=sesame-sesame") as client:
            row(page, "request").click()
            expect(page.locator("pre.lines")).to_contain_text("GET /?key=*************")
            intercept(page, "client:*")

            client.send(msgpack.packb(data))
            expect(box(page, "big")).to_have_value(str(2**64 - 1))
            for path, text in edits.items():
                box(page, path).fill(text)
            field(page, "list").get_by_role("button", name="JSON").click()
            box(page, "list as JSON").fill("[1.0, 5]")
            press(page, "Forward")
            assert client.recv(PATIENCE) == msgpack.packb(edited)

            client.send(msgpack.packb(data | {"n": 1}))
            expect(box(page, "n")).to_have_value("1")
            press(page, "Edit as JSON")
            whole = box(page, "Fields as JSON")
            whole.fill(whole.input_value().replace('"n": 1', '"n": 2'))
            press(page, "Forward")
            assert client.recv(PATIENCE) == msgpack.packb(data | {"n": 2})


def test_one_message_of_a_ribbon_batch_is_held_and_drawn(cli, page):
    def batch(key):
        frames = [{"frame": 9, "type": "keydown", "data": {"key": key, "subframe": 0.5}}]
        replay = {"id": 2, "command": "replay", "data": {"listenID": "a", "frames": frames}}
        parts = [b"\x45" + msgpack.packb(each) for each in ({"id": 1, "command": "ok"}, replay)]
        return b"\x58" + b"".join(len(part).to_bytes(4) for part in [*parts, b""]) + b"".join(parts)

    with serving(lambda socket: [socket.send(message) for message in socket]) as port:
        proxy = cli.proxy("ribbon", f"ws://127.0.0.1:{port}", "--quiet", "--ui")
        visit(page, proxy.stderr.wait_for(LINK)[1])
        with connect(f"ws://127.0.0.1:{proxy.port}") as client:
            intercept(page, "client:replay")
            client.send(batch("hold"))
            box(page, "data.frames[0].data.key").fill("hardDrop")
            expect(page.locator(".callout")).to_contain_text("It came in a batch of 2")
            press(page, "Forward")
            assert client.recv(PATIENCE) == batch("hardDrop")
            row(page, "edited").click()
            expect(page.locator(".facts")).to_contain_text("part of a batch")
            expect(page.locator("figure.timeline")).to_contain_text("hardDrop")


def test_a_datagram_is_edited(cli, page):
    with socket.socket(type=socket.SOCK_DGRAM) as server, socket.socket(type=server.type) as client:
        server.bind(("127.0.0.1", 0))
        server.settimeout(PATIENCE)
        proxy = cli.proxy("raw", f"udp://127.0.0.1:{server.getsockname()[1]}", "--quiet", "--ui")
        visit(page, proxy.stderr.wait_for(LINK)[1])
        client.sendto(b"first", ("127.0.0.1", proxy.port))
        assert server.recv(99) == b"first"
        intercept(page, "")
        client.sendto(b"\0\1", ("127.0.0.1", proxy.port))
        expect(box(page, "data")).to_have_value(re.compile("hex:0001"))
        box(page, "data").fill("hex:000102")
        press(page, "Forward")
        assert server.recv(99) == b"\0\1\2"

        row(page, "first").click()
        press(page, "Edit and resend")
        box(page, "data").fill("x" * 70_000)
        press(page, "Send")
        expect(page.locator("#toast")).to_contain_text("Not sent")


def test_a_recording_opens_at_its_start_and_cannot_be_edited(cli, page, pytestconfig):
    show = cli.start("show", pytestconfig.rootpath / "captures/tetrinet.jsonl", "--ui")
    visit(page, show.stderr.wait_for(LINK)[1])
    expect(page.locator("#row-0")).to_be_in_viewport()
    row(page, "login").first.click()
    expect(field(page, "nickname")).to_contain_text("alice")
    for control in "#intercept", "#inject", "#rules", "#edit-copy":
        expect(page.locator(control)).to_be_hidden()
    show.stop()
