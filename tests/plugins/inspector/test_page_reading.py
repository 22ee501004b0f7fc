"""In Chromium: fields and bytes, pictures, plots, comparisons and the overview."""

import itertools
import json
import ssl

import msgpack
import pytest
from playwright.sync_api import expect

from midwire import Pipeline, load_protocol
from midwire.capture import open_capture, write_capture
from tests.support.inspector import LINK
from tests.support.page import box, button, field, intercept, press, row, visit
from tests.support.tetrinet import LOGIN, chat


def line(**fields):
    return json.dumps(fields).encode() + b"\n"


def show(cli, page, protocol, said, *options):
    """Open a recording of `said`, which the server says one a second."""
    connection = Pipeline(load_protocol(protocol)).new_connection()
    items = [connection.read("server", "binary", data, 1.8e9 + at) for at, data in enumerate(said)]
    write_capture(cli.folder / "a.jsonl", items)
    visit(page, cli.start("show", "a.jsonl", *options, "--ui").stderr.wait_for(LINK)[1])


def test_a_field_leads_to_its_bytes_wherever_they_are(inspect, page):
    run = inspect("lines", "--set", "t.first=longer")
    page.set_viewport_size({"width": 1024, "height": 700})
    visit(page, run.link)
    many = {f"f{number}": "x" * 40 for number in range(30)}
    run.client.send(line(type="t", first="a", second=7, **many, last=89))
    row(page, "edited").click()
    field(page, "last").hover()
    expect(page.locator(".hex .lit")).to_have_text(["38", "39"])
    expect(page.locator(".hex .lit").first).to_be_in_viewport()

    press(page, "Arrived")
    page.mouse.move(0, 0)
    page.keyboard.press("d")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    expect(field(page, "second")).to_be_focused()
    expect(page.locator(".hex .lit")).to_have_text(["37"])
    expect(page.locator(".hex .lit")).to_be_in_viewport()
    expect(field(page, "first")).to_contain_text("'a'")


def test_garbage_marks_tell_their_frames_and_cover_no_other(cli, page):
    def garbage(frame):
        attack = {"type": "garbage", "amt": 2, "x": 1, "y": 1, "column": 1}
        event = {"type": "interaction", "data": attack, "sender": "bob", "sent_frame": frame}
        return {"frame": frame, "type": "ige", "data": {"id": 0, "type": "ige", "data": event}}

    frames = list(map(garbage, (10, 11, 12, 60, 110, 111)))
    replay = {"command": "replay", "data": {"listenID": "a", "frames": frames}}
    show(cli, page, "ribbon", [b"\x45" + msgpack.packb(replay)])
    row(page, "replay").click()
    marks = page.locator(".moment.labelled")
    expect(marks.first).to_have_text("2 from bob, frame 10")
    for a, b in itertools.combinations([mark.bounding_box() for mark in marks.all()], 2):
        assert a["y"] != b["y"] or abs(a["x"] - b["x"]) >= min(a["width"], b["width"])


def test_a_part_of_a_recording_has_the_boards_of_the_whole(cli, page):
    said = [b"playerjoin 1 ann\xff", b'f 1 "33\xff', chat("hi"), b'f 1 "43\xff']
    show(cli, page, "tetrinet", said, "--since", "2", "--only", "f")
    expect(page.locator("#list .name")).to_have_text(["f"])
    row(page, "f").click()
    expect(page.locator("figure.grid")).to_have_text("1 ann")
    corner = "c => [...c.getContext('2d').getImageData(10, 10, 1, 1).data]"
    assert page.locator("canvas").evaluate(corner) == [0x3B, 0x82, 0xF6, 255]


def test_saved_rows_are_read_as_they_were_live(inspect, page, tmp_path):
    run = inspect("tetrinet")
    for sender, receiver, data in [
        (run.client, run.server, LOGIN),
        (run.server, run.client, b"winlist \xff"),
        (run.client, run.server, b"team 1 blue\xff"),
    ]:
        sender.send(data)
        receiver.expect(data)
    visit(page, run.link)
    expect(row(page, "blue")).to_be_visible()
    page.fill("#filter-selector", "login, team")
    with page.expect_download() as download:
        press(page, "Save")
    download.value.save_as(saved := tmp_path / "saved.jsonl")
    login, team = open_capture(saved).messages()
    assert (login.name, team.redacted().view["name"]) == ("login", "blue")


def test_plot_compare_and_overview(inspect, page):
    run = inspect("lines")
    second_client, _ = run.meet()
    visit(page, run.link)
    for hp in 10, 90, 30:
        run.client.send(line(type="state", hp=hp, name="ann", token="zq7"))
        expect(row(page, f"hp={hp}")).to_be_visible()
    second_client.send(line(type="state", hp=50, name="bob"))
    row(page, "hp=30").click()
    press(page, "Plot hp")
    expect(page.locator("#plot-legend button")).to_have_text(["#1 client", "#2 client"])
    page.locator("#plot .point").nth(1).click()
    expect(page.locator("#list [aria-selected=true]")).to_contain_text("hp=90")
    expect(field(page, "hp")).to_contain_text("90")
    second_client.send(line(type="state", hp=60, name="bob"))
    expect(page.locator("#plot .point")).to_have_count(5)

    press(page, "Compare")
    expect(page.locator("tr.differs")).to_have_text(["hp1090"])
    expect(page.locator("tr.unknown")).to_contain_text("token")
    expect(page.locator(".hex .changed")).to_have_text(["31", "39"])
    press(page, "Close")
    press(page, "Compare with…")
    row(page, "hp=50").click()
    expect(page.locator("tr.differs th")).to_have_text(["hp", "name", "token"])

    second_client.reset()
    button(page, "Overview").click()
    connections = page.locator(".totals").first.locator("tr.filters")
    expect(connections.first).to_contain_text(f"127.0.0.1:{run.server.socket.getsockname()[1]}")
    expect(connections.last).to_contain_text("lost the client")
    connections.first.click()
    expect(page.locator("#list .name")).to_have_text(["open", "state", "state", "state"])
    page.locator("tr.filters", has_text="state").click()
    expect(page.locator("#list .name")).to_have_text(["state"] * 5)


def test_http_bodies_tell_their_exchange_and_are_edited(cli, peers, page):
    def http(first_line, body):
        head = f"{first_line}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        return f"{head}\r\n\r\n{body}".encode()

    upstream = peers.server()
    proxy = cli.proxy("json", f"http://127.0.0.1:{upstream.port}", "--quiet", "--ui")
    visit(page, proxy.stderr.wait_for(LINK)[1])
    intercept(page, "server:*")
    client = peers.connect(proxy.port)
    client.send(http("POST /buy?token=zq7x HTTP/1.1\r\nHost: shop", '{"n": 1}'))
    server = upstream.accept()
    server.read_until(b'{"n": 1}')
    server.send(http("HTTP/1.1 200 OK", '{"gold": 5}'))
    exchange = "POST /buy?token=**** HTTP/1.1 → HTTP/1.1 200 OK"
    expect(page.locator(".facts code")).to_have_text(exchange)
    box(page, "gold").fill("500")
    press(page, "Forward")
    client.expect(http("HTTP/1.1 200 OK", '{"gold": 500}'))
    row(page, "gold=500").click()
    expect(page.locator(".facts code")).to_have_text(exchange)
    press(page, "Overview")
    expect(page.locator(".layers .mark")).to_have_text(["tcp", "http"])


def test_tls_that_begins_in_mid_connection_is_a_layer(inspect, page):
    run = inspect("lines")
    visit(page, run.link)
    run.client.send(b"STARTTLS\n")
    run.server.expect(b"STARTTLS\n")
    hello = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(
            ssl.MemoryBIO(), hello, False, "a.test"
        ).do_handshake()
    run.client.send(hello.read())
    page.locator(".row.event", has_text="starttls").click()
    expect(page.locator("pre.lines")).to_contain_text("unread")
    press(page, "Overview")
    expect(page.locator(".layers .mark")).to_have_text(["tcp", "tls"])
