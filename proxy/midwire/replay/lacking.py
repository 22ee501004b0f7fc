"""Telling the user of the secrets that a recording cannot send."""

import itertools
from collections.abc import Iterable, Iterator

from loguru import logger

from ..capture import Capture, missing_secrets
from ..grammar import Side
from ..pipeline.message import Item, Message
from ..pipeline.pipeline import Pipeline
from ..selectors.matching import Selector

_LOOK_AHEAD = 64
_LOOK_AHEAD_BYTES = 1 << 20
_MOST_NAMED = 20


def warn_of_missing_secrets(
    items: Iterable[Item], capture: Capture, pipeline: Pipeline, side: Side
) -> Iterator[Item]:
    """`items`. What the first of them lack is told at once, before anything is sent."""
    texts = [Selector.split(assignment)[0] for assignment in pipeline.options.set]
    supplied = pipeline.selectors("--set", texts)
    told: set[str] = set()

    def inspect(item: Item) -> Item:
        if item.sender == side and missing_secrets(item) and len(told) < _MOST_NAMED:
            parts = (item.parts or (item,)) if isinstance(item, Message) else (item,)
            names = [name for part in parts for name in _unsupplied(part, supplied)]
            if new := [name for name in dict.fromkeys(names) if name not in told]:
                told.update(new)
                _warn(capture, new[:_MOST_NAMED])
        return item

    inspected = map(inspect, items)
    first, room = [], _LOOK_AHEAD_BYTES
    for item in itertools.islice(inspected, _LOOK_AHEAD):
        first.append(item)
        if (room := room - len(item.data)) < 0:
            break
    return itertools.chain(first, inspected)


def _unsupplied(item: Item, supplied: list[Selector]) -> list[str]:
    if not isinstance(item, Message):
        return missing_secrets(item)
    given = [path for selector in supplied for path in selector.paths(item)]
    return [
        name
        for name, hidden in zip(missing_secrets(item), item.hidden, strict=True)
        if not any(hidden[: len(path)] == path for path in given)
    ]


def _warn(capture: Capture, names: list[str]) -> None:
    field = next((name for name in names if " " not in name), None)
    remedy = f"; --set '{field}=VALUE' supplies a field" if field else ""
    logger.warning(
        "{}.secrets is missing or incomplete, so blanks are sent for {}{}",
        capture.path,
        ", ".join(names),
        remedy,
    )
