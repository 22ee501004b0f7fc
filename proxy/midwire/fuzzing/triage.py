"""From a failed target to a finding: blamed, confirmed, saved, shrunk and saved again."""

from collections.abc import Callable

from ..replay import Verdict
from .blame import PROMPT, Blame, find_culprit, first_fatal, nearest
from .case import Case, sketch
from .identity import culprit_of, ending_of, is_vague, stack_of
from .known import Known, Lesson
from .shrinking import fatal_start, least_mutated, parts_of, shortest, simplest
from .trials import Failure, Trials

Save = Callable[[Blame, bool], None]
"""Takes a case and whether it has been reproduced. It replaces the one before, if any."""

_SLOW_SECONDS = 0.5


class Triage:
    def __init__(self, trials: Trials, known: Known, teach: Callable[[Lesson], None]) -> None:
        self._trials, self._known, self._teach = trials, known, teach

    async def examine(self, verdict: Verdict, save: Save, *, after_wait: bool) -> None:
        trials, ending = self._trials, ending_of(verdict)
        # A silent death after a wait has nothing to do with the cases that happened to be last.
        suspects = [] if after_wait and not stack_of(verdict) else nearest(trials)
        for suspect in suspects:
            if lesson := self._known.explain(ending, suspect.case):
                self._teach(lesson)
                return await trials.restart()
        is_news = not self._known.has_met(ending)
        # Another way to a known stack is not worth shrinking, nor is more damage to one message.
        again = [
            each.case
            for each in suspects
            if self._known.ends_in(ending, culprit_of(each.case)[0].sketch.name)
            and (stack_of(verdict) or is_vague(each.case))
        ]
        if again or (stack_of(verdict) and not is_news):
            for case in again:
                self._avoid_flaw(case)
            return await trials.restart()
        if is_news and verdict.kind == "crash":  # kept, should nothing better come of it
            self.suspect(verdict, save)
        if blame := await find_culprit(trials):
            await self._refine(blame, save)
        return await trials.restart()

    def suspect(self, verdict: Verdict, save: Save) -> None:
        """Save the last case that was delivered, as it was played."""
        trials = self._trials
        played, items = trials.delivered
        save(Blame(played.case, played.number, Failure(verdict, items, 0)), False)

    async def _refine(self, blame: Blame, save: Save) -> None:
        trials, verdict = self._trials, blame.failure.verdict
        ending, hangs = ending_of(verdict), verdict.kind == "hang"
        is_late, is_news = blame.failure.delay > PROMPT, not self._known.has_met(ending)
        if is_saved := not hangs and (is_news or is_late):
            save(blame, True)
        case = await self._shrunk(blame)
        if is_saved or not self._known.is_lesson(ending, case):
            if failure := await trials.attempt(case, blame.grace, final=True):
                save(Blame(case, blame.number, failure), True)
            elif hangs:
                ending = ()  # it was only slow
            else:  # the shrunk case needed something that earlier attempts had left behind
                case = blame.case
                if len({step.connection for step in case}) == 1:  # or else it was a race
                    save(blame, True)
        is_costly = bool(ending) and (hangs or is_late)
        self._teach(Lesson(ending, sketch(case), sketch(blame.case), is_costly))

    async def _shrunk(self, blame: Blame) -> Case:
        trials, verdict = self._trials, blame.failure.verdict
        ending, has_stack = ending_of(verdict), bool(stack_of(verdict))
        tried, needs_flaws = {blame.case: True}, False

        async def ends_so(case: Case) -> bool:
            if case not in tried and self._known.is_lesson(ending, case) and not needs_flaws:
                return True
            if case not in tried:
                failure = await trials.attempt(case, blame.grace) if case else None
                tried[case] = failure is not None and ending_of(failure.verdict) == ending
            return tried[case]

        async def fails(case: Case) -> bool:
            """With no stack to go by, leaving out steps must not slip into another bug."""
            if has_stack or case == blame.case[: len(case)]:
                return await ends_so(case)
            return await ends_so(case) and not await ends_so(control(case))

        def control(case: Case) -> Case:
            return _flawless(case) if needs_flaws and _flawless(case) != case else case[:-1]

        if blame.is_slow_to_show:
            safe = (part for part in parts_of(blame.case) if self._known.spares(part))
            found = await first_fatal(trials, list(safe), blame)
            if found and ending_of(found.failure.verdict) == ending:
                return await least_mutated(found.case, ends_so)
        plain = _flawless(blame.case)
        needs_flaws = plain != blame.case and not await ends_so(plain)
        if needs_flaws and blame.grace < _SLOW_SECONDS:
            # A peer that ignores a damaged message may fail for the want of it.
            last = max(n for n, step in enumerate(blame.case) if step.is_flawed)
            without = tuple(step for step in blame.case if not step.is_flawed)
            if await ends_so(without) and not await ends_so(blame.case[: last + 1]):
                plain, needs_flaws = without, False
        if needs_flaws:
            self._avoid_flaw(blame.case)  # or the other jobs would shrink the same bug meanwhile
        case = blame.case if needs_flaws else plain
        if not needs_flaws and blame.grace < _SLOW_SECONDS and verdict.kind == "crash":
            case = await fatal_start(case, ends_so)
        blame = blame._replace(case=case)
        keep = int(case[0].position == 0)
        case = await shortest(case, fails, keep, trials.material.is_answered)
        stands_alone = has_stack or (len(case) == 2 and needs_flaws)
        if keep and len(case) > 1 and stands_alone and await fails(case[1:]):
            case = case[1:]
        if (
            verdict.kind == "hang"
            or blame.grace > _SLOW_SECONDS
            or self._known.is_lesson(ending, case)
        ):
            return case  # a smaller count would only make a hang doubtful
        return await simplest(case, ends_so, trials.material.mutations)

    def _avoid_flaw(self, case: Case) -> None:
        flawed = tuple(each for each in sketch(case) if each.flaws)
        if flawed:
            self._teach(Lesson((), flawed, flawed, False))


def _flawless(case: Case) -> Case:
    return tuple(step.mutated() if step.is_flawed else step for step in case)
