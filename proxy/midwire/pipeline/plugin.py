"""The two ways to write a plugin: functions marked with `on`, or a `Plugin` object."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ..errors import UsageError, suggest
from ..grammar import SIDES, Protocol, Side
from ..selectors.matching import Selector
from .message import Item, Message

HandlerFunction = Callable[[Message], Any]
F = TypeVar("F", bound=HandlerFunction)

_MARK = "midwire_selectors"


@dataclass(frozen=True, eq=False)
class Handler:
    """`function` meets each message that `selector` matches. Its edits are credited to `name`."""

    selector: Selector
    function: HandlerFunction
    name: str
    tests_itself: bool = False
    """Whether `function` follows the selector's path anyway, so that it need not be done twice."""


class Plugin:
    """A part of the pipeline. Override what you need."""

    name = "plugin"
    order = 50
    """Handlers run from low to high: rules 20, users' plugins 50, fuzzing 70, intercepts 90."""
    congested = False
    """Set by an observer that is falling behind. Traffic then waits for `relieve`."""
    reads_fields = False
    """Set by an observer that reads all fields. A large message is then decoded ahead of it."""

    def start(self, pipeline: Any) -> None:
        """Meet the `Pipeline`, check settings and open files, before any traffic.

        Raises UsageError.
        """

    def handlers(self) -> Iterable[Handler]:
        """Asked again after each `pipeline.refresh()`."""
        return ()

    def unbroken(self, sender: Side) -> Iterable[bytes]:
        """Patterns that its handlers must find whole, though a stream with no framing splits them.

        Asked again after each `pipeline.refresh()`.
        """
        return ()

    def observe(self, items: Sequence[Item]) -> None:
        """See what became of the traffic: in order, in batches, once its fate is known.

        Items hold their secrets. Show or store `item.redacted()`.
        """

    async def relieve(self) -> None:
        """Wait until this is no longer `congested`."""

    async def run(self) -> None:
        """Work in the background, until cancelled."""

    def close(self) -> None:
        """Flush and let go, after the last `observe`."""


def on(selector: str = "*", *, sender: Side | None = None) -> Callable[[F], F]:
    """Mark a function, `def` or `async def`, to be called with each message that matches."""
    if not isinstance(selector, str):
        raise UsageError('@on needs a selector: write @on("newgame"), or @on("*") for all messages')
    if sender not in (None, *SIDES):
        raise UsageError(f"{sender!r} is not a sender; {suggest(str(sender), SIDES)}")

    def mark(function: F) -> F:
        text = f"{sender}:{selector}" if sender else selector
        setattr(function, _MARK, (text, *getattr(function, _MARK, ())))
        return function

    return mark


def marked_handlers(values: Iterable[Any], protocol: Protocol, owner: str) -> list[Handler]:
    """A handler for each mark that `on` left among `values`."""
    handlers = []
    for function in dict.fromkeys(filter(_is_marked, values)):
        name = f"{owner}:{function.__name__}"
        for text in getattr(function, _MARK):
            try:
                handlers.append(Handler(Selector(text, protocol), function, name))
            except UsageError as error:
                raise UsageError(f"{name}: {error}") from None
    return handlers


def _is_marked(value: Any) -> bool:
    return callable(value) and isinstance(getattr(value, _MARK, None), tuple)
