import pytest

from tests.support import chromium


@pytest.fixture(scope="package")
def browser():
    if not chromium.PATH:
        pytest.skip("there is no chromium on PATH")
    with chromium.chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the page's policy or a request elsewhere."""

    def note(entry):
        if not entry.text.startswith(("WebSocket", "Failed to load resource")):
            troubles.append(entry.text)

    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page, troubles, hosts = context.new_page(), [], set()
        page.on("pageerror", troubles.append)
        page.on("console", note)
        page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
        yield page
        assert (troubles, len(hosts)) == ([], 1)
