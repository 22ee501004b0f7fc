"""Holding messages for one page. A held message stops its own direction and nothing else."""

import itertools
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

import trio

from midwire import Handler, Message, Pipeline, Selector, UsageError
from midwire.grammar import SIDES
from midwire.render import printable

from .choice import parse_choice

NAME = "inspector"

_MOST_LISTED = 200
_MOST_UNDELIVERED = 20


class Intercept:
    def __init__(self, pipeline: Pipeline, on_change: Callable[[], None]) -> None:
        self.held: dict[int, Message] = {}
        self._undelivered: deque[tuple[int, Message]] = deque(maxlen=_MOST_UNDELIVERED)
        """Those whose connection ended while they were held."""
        self._pipeline = pipeline
        self._on_change = on_change
        self._releases: dict[int, trio.Event] = {}
        self._ids = itertools.count(1)
        self._text = ""
        self._wanted: list[Selector] = []
        self._unwanted: list[Selector] = []

    def handlers(self) -> list[Handler]:
        everything = Selector("*", self._pipeline.protocol)
        return [Handler(everything, self._handle, NAME)] if self._wanted else []

    def set_selectors(self, text: str) -> None:
        """Hold what `text` picks from now on. With no text, let everything go.

        Raises UsageError, and then changes nothing.
        """
        wanted, unwanted = parse_choice(text, self._pipeline.protocol)
        if text and not wanted:
            raise UsageError(f"{text!r} names no message")
        self._text, self._wanted, self._unwanted = text, wanted, unwanted
        for selector in wanted + unwanted:
            selector.matches_redacted = True
        self._pipeline.refresh()
        if not wanted:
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

    def dismiss(self, id: int) -> None:
        """Stop listing an undelivered message."""
        for pair in [pair for pair in self._undelivered if pair[0] == id]:
            self._undelivered.remove(pair)

    def describe(self) -> dict[str, Any]:
        held = itertools.islice(self.held.items(), _MOST_LISTED)
        return {
            "intercept": self._text,
            "held": [_describe(id, it) | {"left": _who_left(it)} for id, it in held],
            "held_count": len(self.held),
            "undelivered": [
                _describe(id, it) | {"reason": printable(it.undelivered or it.connection.ending)}
                for id, it in self._undelivered
            ],
        }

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
            if id in self.held:
                self._undelivered.append((id, message))
                self.release(id)


def _describe(id: int, message: Message) -> dict[str, Any]:
    name = printable(message.name)
    return {"id": id, "name": name, "from": message.sender, "conn": message.connection.id}


def _who_left(message: Message) -> list[str]:
    return [side for side in SIDES if message.connection.has_left(side)]
