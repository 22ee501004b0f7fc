import pytest

from tests.support.ribbon import Upstream


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
def start(cli, upstream):
    """Starts `midwire run ribbon` with options, and gives it and a connection through it."""

    def start(*options):
        proxy = cli.proxy("ribbon", upstream.port, "--format", "json", *options)
        return proxy, upstream.meet(proxy)

    return start
