"""What a user does on the inspector's page."""

from playwright.sync_api import expect

from .command import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


def visit(page, link):
    page.goto(link)
    expect(page.locator("#status-count")).to_contain_text("row")


def row(page, text):
    return page.locator("#list .row", has_text=text)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()


def box(page, path):
    return page.get_by_label(path, exact=True)


def enter(page, path, text):
    box(page, path).fill(text)
    box(page, path).blur()


def field(page, name):
    return page.locator(".field", has=page.get_by_text(name, exact=True))


def intercept(page, selector):
    """Returns once it is in force."""
    page.fill("#intercept-selector", selector)
    page.keyboard.press("Enter")
    expect(page.locator("#held")).to_contain_text(f"Waiting for {selector or '*'}")
