import contextlib
from types import SimpleNamespace

import pytest

from tests.support.inspector import LINK, Talk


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
