"""The plugin: it keeps a history, and serves pages that look into it."""

from collections.abc import Sequence

import trio
from loguru import logger

from midwire import Address, Handler, Item, Pipeline, Plugin

from .access_control import AccessControl
from .app import build_app
from .browser import open_browser, person_is_watching
from .history import HISTORY_BYTES, TrafficHistory
from .intercept import NAME
from .page import Page
from .server import listen, serve


class Inspector(Plugin):
    name = NAME
    order = 90

    def __init__(self, history_bytes: int = HISTORY_BYTES) -> None:
        self._history_bytes = history_bytes
        self._pages: list[Page] = []
        self.link = ""
        """The page's address with its token, once the plugin has started."""

    def start(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._history = TrafficHistory(pipeline, self._history_bytes)
        self._access = AccessControl(build_app(pipeline, self._history, self._pages))
        self._socket = listen(pipeline.options.ui or 0)
        pipeline.own_addresses.append(Address.of_socket(self._socket.getsockname()))
        self.link = self._link_with(self._access.token)
        logger.info("inspector: {}", self.link)

    def handlers(self) -> list[Handler]:
        return [handler for page in self._pages for handler in page.intercept.handlers()]

    def observe(self, items: Sequence[Item]) -> None:
        self._history.add(items)

    def pass_over(self, item: Item) -> None:
        """Be told of a recorded item that is left out of the list, as pictures need them all."""
        self._pipeline.flush()
        self._history.pass_over(item)

    async def run(self) -> None:
        if person_is_watching():
            open_browser(self._link_with(self._access.issue_ticket()))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._history.keep_indexed)
            await serve(self._access, self._socket)

    def close(self) -> None:
        self._socket.close()
        self._history.entries.clear()  # the garbage collector cannot see the cycles through these
        self._history.unlisted.clear()

    def _link_with(self, token: str) -> str:
        return f"http://127.0.0.1:{self._socket.getsockname()[1]}/?token={token}"
