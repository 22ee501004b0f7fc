"""A restart may come before a late death does, so the cases before it are played again."""

import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence

import trio

from ..generate.generator import CaseGenerator
from .executor import Played

LATE_SECONDS = 1.0
"""How long a case must have been survived before it counts as harmless."""
_MOST_RETRIES = 3
_MOST_HAVOC = 200
_REVIEW_SECONDS = 5.0, 60.0
"""The least and the most between two reviews in the deterministic stage."""
_REVIEW_SHARE = 0.08
"""Of the time after that stage."""


class Retries:
    """Every deterministic case gets up to three more. Of the havoc ones, the latest get one."""

    def __init__(self, generator: CaseGenerator, deadline: float, *, is_guided: bool) -> None:
        """With coverage there are better uses for the time, so all get only one."""
        self._most = 1 if is_guided else _MOST_RETRIES
        self._generator, self._deadline = generator, deadline
        self._deterministic: deque[Played] = deque()
        self._havoc: deque[Played] = deque(maxlen=_MOST_HAVOC)
        self._counts: Counter[int] = Counter()
        self.note_review(0, 0)

    def are_due(self, number: int) -> bool:
        """Now and then, and as the deterministic stage ends."""
        has_stage_ended = self._was_early and not self._generator.is_early(number)
        if not (has_stage_ended or time.monotonic() > self._due):
            return False
        if not (self._deterministic or self._havoc):
            self.note_review(number, 0)
            return False
        return True

    def note_review(self, number: int, seconds: float) -> None:
        """The time may end within the first stage, and a late death takes seconds to shrink."""
        self._havoc.clear()
        self._was_early = self._generator.is_early(number)
        now, (least, most) = time.monotonic(), _REVIEW_SECONDS
        if self._was_early:
            self._due = now + min(max((self._deadline - now) / 2, least), most)
        else:
            self._due = now + max(1, seconds / _REVIEW_SHARE)

    def add(self, history: Sequence[Played]) -> None:
        young = trio.current_time() - LATE_SECONDS
        for each in (each for each in history if each.time > young):
            if not self._generator.is_deterministic(each.number):
                self._havoc.append(each)
            elif self._counts[each.number] < self._most:
                self._counts[each.number] += 1
                self._deterministic.append(each)

    def take(self, *, havoc_too: bool) -> Iterator[Played]:
        havoc = list(self._havoc) if havoc_too else []
        while self._deterministic or havoc:
            yield self._deterministic.popleft() if self._deterministic else havoc.pop()
