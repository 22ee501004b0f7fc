"""From a failed target to a finding: blamed, confirmed, saved, shrunk and saved again.

The time may run out at any `await`, so a new failure is saved at once, and replaced later.
"""

from collections.abc import Callable

from ...replay import Verdict
from ...replay.judge import still_standing
from ..execute.controls import Controls
from ..execute.executor import Executor, Failure
from ..generate.case import Case, changed_places, summarize
from .blame import PROMPT, Blame, find_culprit, first_fatal, nearest
from .findings import Certainty
from .identity import Ending, culprit_of, is_vague
from .known import KnownCrash, KnownCrashes
from .leaks import find_leak
from .shrinking import Shrinker, parts_of

Save = Callable[[Blame | None, Certainty], None]
"""Each call replaces what the one before has saved. None withdraws it."""

_MOST_FLAWED = 4
"""A case with more malformed steps than this does not come twice."""
_SLOW_SECONDS = 0.5
"""With attempts that take this long, only the passes that gain most are made."""


class Triage:
    def __init__(
        self,
        executor: Executor,
        controls: Controls,
        known: KnownCrashes,
        share: Callable[[KnownCrash], None],
    ) -> None:
        self._executor, self._controls, self._known, self._share = executor, controls, known, share

    async def examine(self, verdict: Verdict, save: Save, *, after_wait: bool) -> bool:
        """False if the failure turns out to be none. The target is fresh afterwards."""
        is_failure = await self._examine(verdict, save, after_wait)
        self._executor.fatal_edges.follow(())
        await self._executor.restart()
        return is_failure

    async def _examine(self, verdict: Verdict, save: Save, after_wait: bool) -> bool:
        executor = self._executor
        # What the controls play would replace these.
        history, failed_at, load = executor.history, executor.failed_at, executor.load
        latest = nearest(history, executor)
        played, items = executor.delivered
        if verdict.faults and not self._controls.has_tried_disconnects:
            await self._controls.try_disconnects()
            if not (unusual := still_standing(executor.harness, verdict)):
                return False
            verdict = unusual
        suspect = Blame(played.case, played.number, Failure(verdict, items, 0))
        if not executor.harness.target:
            save(suspect, Certainty.NOT_REPRODUCED)
            return True

        # A silent death after a wait has nothing to do with the cases that happened to be last.
        recent = [] if after_wait and not verdict.stack else [each.case for each in latest]
        if self._is_known(verdict, recent):
            return True
        is_planned = verdict.is_clean_exit and not executor.against_client
        if is_planned and await self._controls.exits_by_design(load):
            return False
        # A hang may be only a slow moment, and a clean exit no failure: those must be reproduced.
        is_kept = not (verdict.kind == "hang" or is_planned or self._may_be_known(verdict))
        if is_kept:
            save(suspect, Certainty.OUT_OF_TIME)
        if verdict.kind == "memory" and (leak := await find_leak(executor, latest)):
            save(leak.repeated, Certainty.SHRUNK)
            self._share(KnownCrash(Ending.of(verdict), summarize(leak.once), summarize(leak.once)))
            return True
        blame = await find_culprit(executor, latest, history, failed_at)
        is_confirmed = blame is not None and await self._passes_controls(blame)
        if is_kept:
            is_misread = verdict.faults and all(fault.is_mixed for fault in verdict.faults)
            is_usual = not is_confirmed and (blame or is_misread)
            save(None if is_usual else suspect, Certainty.NOT_REPRODUCED)
        if blame and is_confirmed:
            await self._refine(blame, save)
        return True

    def _may_be_known(self, verdict: Verdict) -> bool:
        is_alike = self._executor.fatal_edges.may_be_known(verdict.stack)
        return is_alike or self._known.has_met(Ending.of(verdict))

    def _is_known(self, verdict: Verdict, suspects: list[Case]) -> bool:
        """Whether one of `suspects` is another way to a known bug. It is then avoided."""
        ending = Ending.of(verdict)
        for case in suspects:
            if crash := self._known.explain(ending, case):
                self._share(crash)
                return True
        # Another way to a known stack is not worth shrinking, nor is more damage to one message.
        repeats = [
            case
            for case in suspects
            if self._known.ends_in(ending, culprit_of(case)[0].summary.name)
            and (ending.stack or is_vague(case))
        ]
        for case in repeats:
            self._avoid_flaws(case)
        is_met = bool(ending.stack) and self._known.has_met(ending)
        executor = self._executor
        if is_met and verdict.kind == "hang" and executor.was_stuck and executor.answers:
            # It was well when this case began, so this one is the cause.
            self._avoid_flaws(executor.latest, is_costly=len(changed_places(executor.latest)) == 1)
        return bool(repeats) or is_met

    async def _passes_controls(self, blame: Blame) -> bool:
        executor, verdict = self._executor, blame.failure.verdict
        if verdict.is_clean_exit and not executor.against_client:
            # An input must be the cause, and not the number of clients.
            is_crowd = _connections(blame.case) > _connections(tuple(executor.seed.steps))
            return not is_crowd and await executor.fails_unaided(
                blame.case, blame.grace + _SLOW_SECONDS
            )
        if verdict.faults and not self._controls.has_tried_disconnects:
            await self._controls.try_disconnects()
        if verdict.faults and blame.failure.delay > PROMPT:
            await self._controls.try_waiting(blame.grace)
        return still_standing(executor.harness, verdict) is not None

    async def _refine(self, blame: Blame, save: Save) -> None:
        executor, verdict = self._executor, blame.failure.verdict
        ending, hangs = Ending.of(verdict), verdict.kind == "hang"
        executor.fatal_edges.follow(verdict.stack)
        is_late, is_new = blame.failure.delay > PROMPT, not self._may_be_known(verdict)
        if hangs and is_new and not await executor.attempt(blame.case, blame.grace, final=True):
            self._avoid_flaws(blame.case)  # it was only slow
            return
        if is_saved := is_new or (is_late and not hangs):
            save(blame, Certainty.REPRODUCED)
        case = await self._shrunk(blame)
        is_real = True
        if is_saved or not self._known.has_pattern(ending, case):
            if failure := await executor.attempt(case, blame.grace, final=True):
                save(await self._checked(Blame(case, blame.number, failure)), Certainty.SHRUNK)
            elif hangs and not is_saved:
                is_real = False
            else:  # the shrunk case needed something that earlier attempts had left behind
                case = blame.case
                if is_saved or _connections(case) == 1:  # or else it was a race
                    save(blame, Certainty.SHRUNK)
        self._share(
            KnownCrash(
                Ending.of(executor.fatal_edges.narrowed(verdict)) if is_real else None,
                summarize(case),
                summarize(blame.case),
                is_costly=is_real and (hangs or is_late),
                is_survived=bool(verdict.faults),
            )
        )

    async def _checked(self, blame: Blame) -> Blame:
        """A finding should hold a health check only if it needs one."""
        failure, seconds = blame.failure, blame.grace + _SLOW_SECONDS
        is_in_doubt = failure.needs_health_check and failure.verdict.faults
        if is_in_doubt and await self._executor.fails_unaided(blame.case, seconds):
            return blame._replace(failure=failure._replace(needs_health_check=False))
        return blame

    async def _shrunk(self, blame: Blame) -> Case:
        executor, verdict = self._executor, blame.failure.verdict
        ending, is_quick = Ending.of(verdict), blame.grace < _SLOW_SECONDS
        # What showed before its connection had closed needs no time to show again.
        is_at_once = executor.harness.expects_rest and not blame.failure.needs_health_check
        grace = 0 if is_at_once else blame.grace

        async def fails(case: Case) -> bool:
            failure = await executor.attempt(case, grace)
            return failure is not None and Ending.of(failure.verdict) == ending

        def is_known(case: Case) -> bool:
            return self._known.has_pattern(ending, case)

        part = await self._fatal_part(blame) if blame.is_slow_to_show else None
        shrinker = Shrinker(
            part or blame.case, fails, has_stack=bool(ending.stack), is_known=is_known
        )
        if part:
            await shrinker.drop_mutations()
            return shrinker.case
        await shrinker.single_out(executor.first_unanswered(blame.failure.items))
        await shrinker.mend_steps()
        if is_quick:
            await shrinker.drop_malformed_steps()
        if shrinker.is_malformed:
            self._avoid_flaws(blame.case)  # or the other workers would shrink it too meanwhile
        elif is_quick and verdict.kind != "hang":
            await shrinker.drop_tail()
        await shrinker.guess_steps(executor.seed.is_answered)
        await shrinker.drop_runs()
        await shrinker.drop_mutations()
        await shrinker.drop_first_step()
        # A smaller count would only make a hang doubtful.
        if is_quick and verdict.kind != "hang" and not is_known(shrinker.case):
            await shrinker.lower_values(executor.seed.mutations)
            await shrinker.drop_words()
        return shrinker.case

    async def _fatal_part(self, blame: Blame) -> Case | None:
        parts = [part for part in parts_of(blame.case) if self._known.spares(part)]
        found = await first_fatal(self._executor, parts, blame)
        if found and Ending.of(found.failure.verdict) == Ending.of(blame.failure.verdict):
            return found.case
        return None

    def _avoid_flaws(self, case: Case, *, is_costly: bool = False) -> None:
        flawed = tuple(each for each in summarize(case) if each.flaws)
        if 0 < len(flawed) <= _MOST_FLAWED:
            self._share(KnownCrash(None, flawed, flawed, is_costly))


def _connections(case: Case) -> int:
    return len({step.connection for step in case})
