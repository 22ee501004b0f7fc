"""Waiting for the answers that a recording has had."""

from collections.abc import Awaitable, Callable

import trio

from .answers import Answers
from .outcome import Outcome


async def wait_while_owed(
    answers: Answers,
    outcome: Outcome,
    *,
    since: float,
    timeout: float,
    may_answer: Callable[[], bool],
    wait_for_change: Callable[[float], Awaitable[bool]],
) -> float | None:
    """Count from `since`, or from the latest progress. Returns the patience, if that ran out."""
    owed, progressed = answers.owed, since
    while may_answer():
        patience = answers.patience(timeout, outcome.silences)
        if patience is None:
            break
        if answers.owed < owed:
            owed, progressed = answers.owed, trio.current_time()
        deadline = max(since + patience, progressed + min(patience, timeout))
        if not await wait_for_change(deadline):
            return patience
    return None
