"""A restart may come before a late death does, so the cases before it are played again."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence

import trio

from .executor import Played

LATE_SECONDS = 1.0
"""How long a case must have been survived before it counts as harmless."""
_MOST_RETRIES = 3
_MOST_HAVOC = 200


class Retries:
    """Every deterministic case gets up to three more. Of the havoc ones, the latest get one."""

    def __init__(self, is_deterministic: Callable[[int], bool], *, is_guided: bool) -> None:
        """With coverage there are better uses for the time, so all get only one."""
        self._most = 1 if is_guided else _MOST_RETRIES
        self._is_deterministic = is_deterministic
        self._deterministic: deque[Played] = deque()
        self._havoc: deque[Played] = deque(maxlen=_MOST_HAVOC)
        self._counts: Counter[int] = Counter()

    def __bool__(self) -> bool:
        return bool(self._deterministic or self._havoc)

    def add(self, history: Sequence[Played]) -> None:
        young = trio.current_time() - LATE_SECONDS
        for each in (each for each in history if each.time > young):
            if not self._is_deterministic(each.number):
                self._havoc.append(each)
            elif self._counts[each.number] < self._most:
                self._counts[each.number] += 1
                self._deterministic.append(each)

    def take(self, *, havoc_too: bool) -> Iterator[Played]:
        havoc = list(self._havoc) if havoc_too else []
        while self._deterministic or havoc:
            yield self._deterministic.popleft() if self._deterministic else havoc.pop()

    def drop_havoc(self) -> None:
        self._havoc.clear()
