"""Blaming a leak, which no single case takes past `--max-memory`.

The search for the fewest cases that fail together would end with hundreds, and shrinking those
would take hours. But the case that crossed the limit is one that leaks. So it is shrunk for as long
as playing it makes the target grow, and the finding is that small case, repeated.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..execute.executor import Executor, Played
from ..generate.case import Case, in_sequence
from .blame import PROMPT, Blame
from .shrinking import Shrinker

_WARM_UP, _MEASURED = 4, 8
"""Plays. A target grows at first even if it is well."""
_MOST_REPEATS = 2000
_LEAST_BYTES = 4096


class Leak(NamedTuple):
    once: Case
    repeated: Blame


async def find_leak(executor: Executor, latest: Sequence[Played]) -> Leak | None:
    """None if one of `latest` passes the limit by itself, or if none leaks enough."""
    growths = [await _growth(executor, each.case) for each in latest]
    growth = max(growths, default=0)
    if not _LEAST_BYTES <= growth < math.inf:
        return None
    suspect = latest[growths.index(growth)]

    async def leaks(case: Case) -> bool:
        return await _growth(executor, case) >= max(_LEAST_BYTES, growth / len(suspect.case) / 2)

    shrinker = Shrinker(suspect.case, leaks, has_stack=False)
    await shrinker.mend_steps()
    await shrinker.drop_runs()
    await shrinker.drop_mutations()
    for case in shrinker.case, suspect.case:  # the longer one may leak faster
        await executor.restart()
        if count := await _plays_until_failure(executor, case, _MOST_REPEATS):
            repeated = in_sequence([case] * math.ceil(1.1 * count), executor.seed.hang_up)
            failure = await executor.attempt(repeated, PROMPT, final=True)
            if failure and failure.verdict.kind == "memory":
                return Leak(case, Blame(repeated, suspect.number, failure))
    return None


async def _growth(executor: Executor, case: Case) -> float:
    """Bytes for each play, on a fresh target. Infinite if the first passes the limit."""
    target = executor.harness.target
    assert target and target.settings.max_memory
    # A slow target may still be at work on the first play when the second begins.
    if failure := await executor.attempt(case, PROMPT, final=True):
        return math.inf if failure.verdict.kind == "memory" else 0
    count = await _plays_until_failure(executor, case, _WARM_UP)
    before = target.memory_in_use()
    if not count and (more := await _plays_until_failure(executor, case, _MEASURED)):
        count = _WARM_UP + more
    if not count:
        return (target.memory_in_use() - before) / _MEASURED
    if not target.is_overgrown:
        return 0
    return target.settings.max_memory / (count + 1)


async def _plays_until_failure(executor: Executor, case: Case, most: int) -> int | None:
    for count in range(1, most + 1):
        await executor.play(case)
        if executor.harness.has_failed():
            return count
    return None
