"""In Chromium: the page says when it is out of touch, and recovers."""

import re
import signal
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support.flaky_relay import FlakyRelay
from tests.support.page import box, button, enter, intercept, press, row, visit
from tests.support.tetrinet import chat


def test_through_a_relay_that_drops_and_hangs(inspect, page):
    run = inspect("tetrinet")
    with FlakyRelay(urlsplit(run.link).port) as relay:
        visit(page, relay.link_for(run.link))
        intercept(page, "pline[text=held]")
        run.server.send(chat("held"))
        enter(page, "text", "edited")
        relay.drop()
        run.client.expect(chat("held"))
        expect(page.locator("#intercept-on")).not_to_be_checked()
        run.server.send(chat("after the drop"))
        expect(row(page, "after the drop")).to_be_in_viewport()

        relay.hang()
        run.server.send(chat("after the hang"))
        expect(page.locator("#follow")).to_have_text("Stopped")
        expect(row(page, "after the hang")).to_be_in_viewport()
        expect(page.locator("#follow")).to_have_text("Following")


def test_a_suspended_midwire_is_not_called_live_and_keeps_what_it_holds(inspect, page):
    run = inspect("tetrinet")
    visit(page, run.link)
    intercept(page, "pline")
    run.server.send(chat("held"))
    expect(box(page, "text")).to_have_value("held")
    run.proxy.process.send_signal(signal.SIGSTOP)
    expect(page.locator("#status-link")).to_have_text("No answer")
    enter(page, "text", "edited")
    press(page, "Save")
    expect(page.locator("#toast")).to_have_text("Not saved: midwire does not answer")
    run.proxy.process.send_signal(signal.SIGCONT)
    expect(page.locator("#lost")).to_be_hidden()
    press(page, "Forward")
    run.client.expect(chat("edited"))


def test_reload_and_back_keep_the_view_and_not_the_intercept(inspect, page):
    run = inspect("tetrinet")
    run.server.send(b"".join(chat(f"n{number}.") for number in range(300)) + b"lvl 1 2\xff")
    visit(page, run.link)
    page.fill("#filter-text", "n1")
    page.keyboard.press("Escape")
    expect(page.locator("#filter-text")).to_have_value("n1")
    page.fill("#filter-selector", "pline")
    expect(page.locator("#status-count")).to_have_text(re.compile("^111 of"))
    page.locator("#list").press("Home")
    expect(page.locator(".fields")).to_contain_text("n1.")
    intercept(page, "lvl")
    page.goto(f"{page.url}static/icon.svg")
    for come_back in page.go_back, page.reload:
        come_back()
        expect(page.locator("#status-count")).to_have_text(re.compile("^111 of"))
        expect(page.locator("#intercept-on")).not_to_be_checked()
        expect(page.locator(".fields")).to_contain_text("n1.")
        expect(row(page, "n1.")).to_be_in_viewport()

    page.fill("#filter-selector", "plien")
    button(page, "Save").click()
    expect(page.locator("#toast")).to_contain_text("Not saved: tetrinet has no message 'plien'")
