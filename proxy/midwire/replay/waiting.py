"""Waiting for what another task brings about."""

import math
from collections.abc import Callable

import trio

from .answers import Answers
from .outcome import Outcome


class Changes:
    """Whoever changes something calls `announce`, and those who wait look again."""

    def __init__(self) -> None:
        self._waiters = trio.lowlevel.ParkingLot()

    def announce(self) -> None:
        self._waiters.unpark_all()

    async def wait(self, deadline: float = math.inf) -> bool:
        """False if the deadline came first."""
        with trio.move_on_at(deadline):
            await self._waiters.park()
            return True
        return False

    async def wait_until(self, condition: Callable[[], object], deadline: float = math.inf) -> bool:
        while not condition():
            if not await self.wait(deadline):
                return bool(condition())
        return True


async def wait_while_owed(
    answers: Answers,
    outcome: Outcome,
    changes: Changes,
    *,
    since: float,
    timeout: float,
    may_answer: Callable[[], bool],
) -> str:
    """Count from `since`, or from the latest progress. Says so if the time ran out."""
    owed, progressed = answers.owed, since
    while may_answer():
        patience = answers.patience(timeout, outcome.silences)
        if patience is None:
            break
        if answers.owed < owed:
            owed, progressed = answers.owed, trio.current_time()
        if not await changes.wait(max(since + patience, progressed + min(patience, timeout))):
            return f"it did not come within {spell_seconds(patience)}"
    return ""


def spell_seconds(count: float) -> str:
    return f"{count:.1f} s" if count >= 1 else f"{count * 1000:.0f} ms"
