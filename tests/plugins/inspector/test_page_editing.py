"""In Chromium: what is sent is what the user meant, and no more."""

import json

from playwright.sync_api import expect

from tests.support.page import box, button, enter, field, intercept, press, row, visit
from tests.support.tetrinet import BLOCKS, chat, newgame


def line(**fields):
    return json.dumps(fields).encode() + b"\n"


def test_a_box_that_was_only_visited_changes_nothing(inspect, page):
    run = inspect("tetrinet", "--set", "newgame.starting_level=7")
    visit(page, run.link)
    intercept(page, "newgame")
    unsorted = BLOCKS[::-1]
    run.server.send(newgame(blocks=unsorted))
    expect(page.locator(".change")).to_have_text("starting_level1→7by override")
    table = box(page, "block_frequencies").input_value()
    enter(page, "block_frequencies", "line:100")
    enter(page, "block_frequencies", table)
    box(page, "special_capacity").fill("5")
    page.keyboard.press("Tab")
    page.keyboard.press("Control+Enter")
    run.client.expect(newgame(7, blocks=unsorted).replace(b" 18 ", b" 5 "))


def test_a_box_stays_selected_while_midwire_respells_it(inspect, page):
    run = inspect("tetrinet")
    visit(page, run.link)
    intercept(page, "newgame")
    run.server.send(newgame())
    table = box(page, "block_frequencies")
    table.fill("line:100")
    table.evaluate("box => { box.blur(); box.focus(); box.select(); }")  # before the answer comes
    expect(table).to_have_value("line:100%")
    page.keyboard.insert_text("square:100")
    expect(table).to_have_value("square:100")


def test_a_double_click_is_one_action(inspect, page):
    run = inspect("lines", "--drop", "a", "--drop", "b")
    visit(page, run.link)
    intercept(page, "*")
    run.client.send(b"".join(line(n=n, items=[1, 2, 3]) for n in range(4)))
    button(page, "Drop").dblclick(delay=60)
    expect(box(page, "n")).to_have_value("1")
    button(page, "Forward").dblclick(delay=60)
    expect(box(page, "n")).to_have_value("2")
    button(page, "Remove items[0]").dblclick(delay=60)
    press(page, "Forward")
    run.server.expect(line(n=1, items=[1, 2, 3]) + line(n=2, items=[2, 3]))
    page.click("#rules")
    button(page, "Remove the rule for a").dblclick(delay=60)
    expect(page.locator("#rule-list li")).to_have_count(1)
    page.keyboard.press("Escape")
    page.fill("#intercept-selector", "*[n=")
    page.keyboard.press("Enter")
    expect(page.locator("#intercept-error")).to_contain_text("Still intercepting: *")
    expect(page.locator("#intercept-on")).to_be_checked()
    enter(page, "n", "9")
    press(page, "Forward")
    run.server.expect(line(n=9, items=[1, 2, 3]))
    expect(page.locator("#rule-count")).to_have_text("1")


def test_edits_and_refusals_outlive_a_look_elsewhere(inspect, page):
    run = inspect("lines")
    visit(page, run.link)
    intercept(page, "*")
    run.client.send(line(type="first", name="a", spare=0, items=[1, 2, 3]))
    enter(page, "name", "b")
    enter(page, "items[2]", "1O")
    expect(field(page, "[2]")).to_contain_text("should be a number")
    run.server.send(line(type="second", n=1))
    row(page, "open").click()
    page.click(".chip:has-text('second')")
    enter(page, "n", "2")
    press(page, "Inject")
    page.keyboard.type("third\n")
    expect(page.locator("#detail h2")).to_have_text("third")

    page.click(".chip:has-text('first')")
    expect(box(page, "name")).to_have_value("b")
    press(page, "Remove spare")
    press(page, "Remove items[0]")
    expect(box(page, "items[1]")).to_have_value("1O")
    press(page, "Forward")
    expect(box(page, "items[1]")).to_be_focused()
    box(page, "items[1]").fill("10")
    press(page, "Forward")
    run.server.expect(line(type="first", name="b", items=[2, 10]))

    expect(box(page, "n")).to_have_value("2")
    press(page, "Revert")
    expect(box(page, "n")).to_have_value("1")
    enter(page, "n", '"one"')
    expect(field(page, "n")).to_contain_text("text")
    enter(page, "n", "0x10")
    press(page, "Forward")
    run.client.expect(line(type="second", n=16))


def test_a_record_that_moves_takes_its_own_password(inspect, page):
    def users(*pairs):
        return {"users": [{"name": name, "password": password} for name, password in pairs]}

    run = inspect("lines")
    visit(page, run.link)
    intercept(page, "*")
    run.client.send(line(**users(("ann", "zq7"), ("bob", "wv5"))))
    press(page, "Edit as JSON")
    enter(page, "Fields as JSON", json.dumps(users(("rob", "<hidden>"), ("amy", "<hidden>"))))
    expect(page.locator(".problem:visible")).to_contain_text("whose secret is whose")
    enter(page, "Fields as JSON", json.dumps(users(("rob", "<hidden>"), ("ann", "<hidden>"))))
    press(page, "Edit hex")
    expect(page.locator(".hex .secret")).to_have_text(["**"] * 6)
    assert "2a" not in box(page, "Bytes in hex").input_value()
    press(page, "Forward")
    assert json.loads(run.server.read_until(b"\n")) == users(("rob", "wv5"), ("ann", "zq7"))


def test_a_rule_is_made_only_if_it_repeats_the_edit(inspect, page):
    run = inspect("lines")
    visit(page, run.link)
    intercept(page, "*")
    run.client.send(line(type="t", items=[1, 2, 3]))
    for edited, complaint in [
        ({"items": [1, 2, 3], "more": 1}, "not add more"),
        ({"items": [1, 2, 3, 4]}, r"not add items[3]"),
        ({"items": [2, 4]}, "this very items"),
        ({"items": [1, 5, 3]}, 'Rule added: client:t set = {"items[1]" = 5}'),
    ]:
        press(page, "Edit as JSON")
        enter(page, "Fields as JSON", json.dumps({"type": "t"} | edited))
        press(page, "Make rule")
        expect(page.locator("#toast")).to_contain_text(complaint)
        press(page, "Revert")
    press(page, "Release all and stop")
    run.client.send(line(type="t", items=[7, 8]))
    run.server.expect(line(type="t", items=[1, 2, 3]) + line(type="t", items=[7, 5]))


def test_a_field_that_an_edit_makes_necessary_gets_a_box(inspect, page, pytestconfig):
    run = inspect(pytestconfig.rootpath / "docs/examples/mqtt.py")
    visit(page, run.link)
    intercept(page, "publish")
    run.client.send(b"\x30\x07\0\3a/bhi")
    box(page, "header.qos").fill("1")
    page.keyboard.press("Control+Enter")
    expect(box(page, "id")).to_be_focused()
    page.keyboard.type("258")
    page.keyboard.press("Control+Enter")
    run.server.expect(b"\x32\x09\0\3a/b\1\2hi")

    press(page, "Release all and stop")
    run.client.send(b"\x35\x06\0\3a/b\0")
    row(page, "undecodable").click()
    expect(page.locator(".field .value:visible")).to_have_text(
        ["publish", "false", "2", "true", "'a/b'"]
    )


def test_the_end_of_a_connection_leaves_its_held_message_in_place(inspect, page):
    run = inspect("tetrinet")
    other_client, other_server = run.meet()
    visit(page, run.link)
    intercept(page, "pline")
    run.client.send(chat("doomed"))
    expect(box(page, "text")).to_have_value("doomed")
    other_client.send(chat("last words"))
    other_client.close()
    expect(page.locator("#held")).to_contain_text("client left")
    expect(page.locator("#status-link")).to_contain_text("1 connection open")

    run.server.reset()
    expect(page.locator(".callout.bad")).to_have_text("Undelivered: lost the server")
    expect(box(page, "text")).to_have_value("doomed")
    expect(button(page, "Drop")).to_be_disabled()
    expect(row(page, "doomed")).to_contain_text("undelivered")
    press(page, "Dismiss pline")
    press(page, "Forward")
    other_server.expect(chat("last words"))


def test_sent_is_said_only_of_what_has_left(inspect, page, cli):
    rules = cli.write("rules.toml", '[[rule]]\nmatch = "server:pline"\nstall = true\n')
    run = inspect("tetrinet", "--rules", rules)
    visit(page, run.link)
    run.client.send(chat("hi"))
    run.client.half_close()
    run.server.send(chat("stuck"))
    expect(row(page, "eof")).to_be_visible()
    row(page, "'hi'").click()
    press(page, "Edit and resend")
    press(page, "Send")
    expect(page.locator("#toast")).to_have_text("Not sent: the client had closed its side")
    box(page, "Send to").select_option("client")
    press(page, "Send")
    expect(page.locator("#toast")).to_contain_text("waits behind earlier messages")


def test_a_protobuf_field_that_is_left_out_can_be_set(inspect, cli, page):
    proto = cli.write("a.proto", "message State { optional int32 hp = 1; optional int32 x = 2; }")
    run = inspect("protobuf", "--proto", proto, "--type", "State", "--framing", "u8")
    visit(page, run.link)
    intercept(page, "*")
    run.client.send(b"\2\x08\x07")
    box(page, "x").press_sequentially("9")
    press(page, "Make rule")
    expect(page.locator("#toast")).to_contain_text("x = 9")
    press(page, "Forward")
    run.server.expect(b"\4\x08\x07\x10\x09")
