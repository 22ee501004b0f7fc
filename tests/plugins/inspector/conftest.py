import contextlib
from types import SimpleNamespace

import pytest

from tests.support import chromium
from tests.support.inspector import LINK, Talk


@pytest.fixture(scope="package")
def browser():
    """One context will do, as each run keeps its cookie and its storage under its own path."""
    if not chromium.PATH:
        pytest.skip("there is no chromium on PATH")
    with chromium.chromium() as running:
        yield running.new_context(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the page's policy or a request elsewhere."""

    def note(entry):
        if not entry.text.startswith(("WebSocket", "Failed to load resource")):
            troubles.append(entry.text)

    with browser.new_page() as page:
        troubles, hosts = [], set()
        page.on("pageerror", troubles.append)
        page.on("console", note)
        page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
        yield page
        assert (troubles, len(hosts)) == ([], 1)


@pytest.fixture
def inspect(cli, peers):
    """Starts `run --ui`, with one client connected through it."""

    def start(protocol, *options):
        upstream = peers.server()
        proxy = cli.proxy(protocol, upstream.port, "--quiet", *options, "--ui")
        client, server = upstream.meet(proxy)
        link = proxy.stderr.wait_for(LINK)[1]
        return SimpleNamespace(
            proxy=proxy,
            link=link,
            client=client,
            server=server,
            meet=lambda: upstream.meet(proxy),
            talk=lambda: talks.enter_context(Talk(link)),
        )

    with contextlib.ExitStack() as talks:
        yield start
