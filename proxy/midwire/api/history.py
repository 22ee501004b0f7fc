"""The latest messages of a proxy, and those who wait for one."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import trio

from midwire import Event, Item, Message, Pipeline, Plugin, Selector, Side, UsageError
from midwire.render import TextFormat

MOST_BYTES = 256 << 20
_MOST_FORGOTTEN_NAMES = 1000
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
        self._forgotten_names: set[tuple[str, Side]] = set()
        self._claimed: set[Message] = set()
        self._waiters: list[_Waiter] = []
        self._latest: deque[Item] = deque(maxlen=_SHOWN_ITEMS)

    def start(self, pipeline: Pipeline) -> None:
        self._observers = pipeline.observers

    def observe(self, items: Sequence[Item]) -> None:
        self._latest += items
        for item in items:
            if not isinstance(item, Event):
                self.messages.append(item)
                self._size += _size(item)
                if self._waiters:
                    self._offer(item)
        while len(self.messages) > self._length or self._size > MOST_BYTES:
            self._forget(self.messages.popleft())

    def matching(self, selector: Selector) -> list[Message]:
        """Every message so far that matches. Raises UsageError if one may have been forgotten."""
        if not self._length:
            raise UsageError("no messages are kept, as the proxy was given history=0")
        if self._may_have_forgotten(selector):
            raise UsageError(
                f"the history has forgotten {self._forgotten:,} messages, and some may match "
                f"{selector.text!r}. It keeps {self._length:,} messages or {MOST_BYTES >> 20} MiB: "
                "give a larger `history`, or collect what you need in a handler"
            )
        return list(filter(selector.matches, self.messages))

    async def claim(self, wants: Callable[[Message], object], timeout: float) -> Message | None:
        """The earliest wanted message, past or to come, that nobody has claimed.

        None if there is none in time, or after `interrupt`.
        """
        self._observers.flush()
        for message in self.messages:
            if message not in self._claimed and wants(message):
                self._claimed.add(message)
                return message
        waiter = _Waiter(wants)
        self._waiters.append(waiter)
        self._observers.is_awaited = True
        try:
            with trio.move_on_after(timeout):
                await waiter.done.wait()
            self._observers.flush()
        finally:
            if waiter in self._waiters:
                self._waiters.remove(waiter)
            self._observers.is_awaited = bool(self._waiters)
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

    def _forget(self, message: Message) -> None:
        self._claimed.discard(message)
        self._size -= _size(message)
        self._forgotten += 1
        if len(self._forgotten_names) <= _MOST_FORGOTTEN_NAMES:  # a peer may choose the names
            self._forgotten_names.add((message.name, message.sender))

    def _may_have_forgotten(self, selector: Selector) -> bool:
        if len(self._forgotten_names) > _MOST_FORGOTTEN_NAMES:
            return True
        return any(selector.picks_from(name, sender) for name, sender in self._forgotten_names)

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
