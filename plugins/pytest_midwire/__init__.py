"""The `midwire_proxy` fixture.

pytest loads this into every run on the machine, so it lies outside the `midwire` package and
imports that only when a test asks for the fixture.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from midwire.api import BlockingProxy

_PROXIES: pytest.StashKey[list[BlockingProxy]] = pytest.StashKey()


@pytest.fixture
def midwire_proxy(request: pytest.FixtureRequest) -> Iterator[Callable[..., BlockingProxy]]:
    """`midwire.api.start_proxy`, but each proxy stops with the test, which a handler can fail."""
    from midwire.api import start_proxy

    proxies = request.node.stash[_PROXIES] = []

    def start(*arguments: Any, **settings: Any) -> BlockingProxy:
        proxies.append(running.enter_context(start_proxy(*arguments, **settings)))
        return proxies[-1]

    with ExitStack() as running:
        yield start


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Left to the fixture's teardown, a handler's failure would count as an error after a pass."""
    __tracebackhide__ = True
    try:
        return (yield)
    finally:
        for proxy in item.stash.get(_PROXIES, ()):
            proxy.check()
