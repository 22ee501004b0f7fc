"""Holding messages for one page. A held message stops its own direction and nothing else."""

import itertools
from collections.abc import Awaitable, Callable

import trio

from midwire import Handler, Message, Pipeline, Selector, UsageError

from .choice import parse_choice

NAME = "inspector"


class Intercept:
    def __init__(self, pipeline: Pipeline, on_change: Callable[[], None]) -> None:
        self.held: dict[int, Message] = {}
        self._pipeline = pipeline
        self._on_change = on_change
        self._releases: dict[int, trio.Event] = {}
        self._ids = itertools.count(1)
        self._wanted: list[Selector] = []
        self._unwanted: list[Selector] = []

    def handlers(self) -> list[Handler]:
        everything = Selector("*", self._pipeline.protocol)
        return [Handler(everything, self._handle, NAME)] if self._wanted else []

    def set_selectors(self, text: str) -> None:
        """Hold what `text` picks from now on. With no text, let everything go."""
        self._wanted, self._unwanted = parse_choice(text, self._pipeline.protocol)
        for selector in self._wanted + self._unwanted:
            selector.blind = True
        self._pipeline.refresh()
        if not self._wanted:
            for id in list(self.held):
                self.release(id)

    def __getitem__(self, id: int) -> Message:
        if id not in self.held:
            raise UsageError("this message is no longer held")
        return self.held[id]

    def release(self, id: int) -> None:
        if self.held.pop(id, None):
            self._releases.pop(id).set()
            self._on_change()

    def _handle(self, message: Message) -> Awaitable[None] | None:
        wanted = any(each.matches(message) for each in self._wanted)
        if wanted and not any(each.matches(message) for each in self._unwanted):
            return self._hold(message)
        return None

    async def _hold(self, message: Message) -> None:
        id = next(self._ids)
        self.held[id], self._releases[id] = message, trio.Event()
        self._on_change()
        try:
            await self._releases[id].wait()
        finally:
            self.release(id)
