"""A restart may come before a late death does, so the cases before it are played again."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence

import trio

from .trials import MOST_HISTORY, Played

LATE_SECONDS = 1.0
"""How long a case must have been survived before it counts as harmless."""
_MOST_TURNS = 3
_MOST_GUIDED = 1000


class SecondTurns:
    """Every wide case gets up to three more. Of the guided ones, the latest get one."""

    def __init__(self, wide_cases: int) -> None:
        self._wide_cases = wide_cases
        self._wide: deque[Played] = deque()
        self._guided: deque[Played] = deque(maxlen=_MOST_GUIDED)
        self._turns: Counter[int] = Counter()

    def __bool__(self) -> bool:
        return bool(self._wide or self._guided)

    def owe(self, history: Sequence[Played]) -> None:
        young = trio.current_time() - LATE_SECONDS
        for each in (each for each in history if each.time > young):
            if each.number > self._wide_cases:
                if len(history) < MOST_HISTORY - 1:  # or else restarts are too rare to hide much
                    self._guided.append(each)
            elif self._turns[each.number] < _MOST_TURNS:
                self._turns[each.number] += 1
                self._wide.append(each)

    def take(self, *, guided_too: bool) -> Iterator[Played]:
        guided = list(self._guided) if guided_too else []
        while self._wide or guided:
            yield self._wide.popleft() if self._wide else guided.pop()

    def forgive_guided(self) -> None:
        self._guided.clear()
