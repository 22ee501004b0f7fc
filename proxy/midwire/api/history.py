"""The latest messages of a proxy, and those who wait for one."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import trio

from midwire import Event, Item, Message, Pipeline, Plugin, UsageError
from midwire.render import TextFormat

MOST_BYTES = 32 << 20
_SHOWN_ITEMS = 10
_SHOWN_NAMES = 20


@dataclass(eq=False)
class _Waiter:
    wants: Callable[[Message], object]
    done: trio.Event = field(default_factory=trio.Event)
    outcome: Message | BaseException | None = None


class History(Plugin):
    """Keeps `length` messages or MOST_BYTES, and hands each to one waiter at most."""

    name = "history"

    def __init__(self, length: int) -> None:
        if length < 0:
            raise UsageError(f"history is a number of messages, and cannot be {length}")
        self.messages: deque[Message] = deque()
        self._length = length
        self._size = self._forgotten = 0
        self._claimed: set[Message] = set()
        self._waiters: list[_Waiter] = []
        self._latest: deque[Item] = deque(maxlen=_SHOWN_ITEMS)

    def start(self, pipeline: Pipeline) -> None:
        self._flush = pipeline.flush

    def observe(self, items: Sequence[Item]) -> None:
        self._latest += items
        for item in items:
            if not isinstance(item, Event):
                self.messages.append(item)
                self._size += _size(item)
                if self._waiters:
                    self._offer(item)
        while len(self.messages) > self._length or self._size > MOST_BYTES:
            self._claimed.discard(oldest := self.messages.popleft())
            self._size -= _size(oldest)
            self._forgotten += 1

    async def claim(self, wants: Callable[[Message], object], timeout: float) -> Message | None:
        """The earliest wanted message, past or to come, that nobody has claimed.

        None if there is none in time, or after `interrupt`.
        """
        self._flush()
        for message in self.messages:
            if message not in self._claimed and wants(message):
                self._claimed.add(message)
                return message
        self._waiters.append(waiter := _Waiter(wants))
        try:
            with trio.move_on_after(timeout):
                await waiter.done.wait()
            self._flush()
        finally:
            if waiter in self._waiters:
                self._waiters.remove(waiter)
        if isinstance(waiter.outcome, BaseException):
            raise waiter.outcome
        return waiter.outcome

    def interrupt(self) -> None:
        for waiter in self._waiters.copy():
            self._release(waiter, None)

    def describe(self) -> str:
        """What was seen, without its secrets."""
        if not self._latest:
            return "No client has connected."
        counts = Counter(message.name for message in self.messages).most_common(_SHOWN_NAMES)
        text = "Seen: " + (", ".join(f"{name} {count:,}" for name, count in counts) or "no message")
        if self._claimed:
            text += f"; earlier waits took {len(self._claimed):,}"
        if self._forgotten:
            text += f"; {self._forgotten:,} older messages were forgotten (see `history`)"
        return f"{text}. The latest:\n{TextFormat().render(self._latest).rstrip()}"

    def _offer(self, message: Message) -> None:
        for waiter in self._waiters.copy():
            try:
                if waiter.wants(message):
                    self._claimed.add(message)
                    self._release(waiter, message)
                    return
            except BaseException as error:  # the waiter's own test, which may hold an assert
                self._release(waiter, error)

    def _release(self, waiter: _Waiter, outcome: Message | BaseException | None) -> None:
        self._waiters.remove(waiter)
        waiter.outcome = outcome
        waiter.done.set()


def _size(message: Message) -> int:
    return len(message.original)
