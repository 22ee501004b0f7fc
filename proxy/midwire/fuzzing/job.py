"""One job of a campaign: a process with a target of its own."""

import gc
import itertools
import os
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import trio
from loguru import logger

from ..capture import write_capture
from ..errors import UsageError
from ..loading.installed import assemble
from ..pipeline.message import Message
from ..pipeline.pipeline import Pipeline
from ..replay import Harness, Pace, Verdict, as_health_check, open_harness
from ..replay.lacking import warn_of_missing_secrets
from .blame import Blame
from .case import Case, Step, any_element
from .findings import CASE, Draft, Finding
from .guided import Guide
from .identity import Identity, culprit_of
from .known import Known, Lesson
from .material import Material
from .plan import Plan
from .rehearsal import rehearse
from .script import Scripter
from .second_turns import LATE_SECONDS, SecondTurns
from .triage import Triage
from .trials import Played, Trials
from .wide import wide_changes

MOST_ITEMS = 5000
_REVIEW_SECONDS = 5.0, 60.0
"""The least and the most between two reviews in the wide phase."""
_RETURN_SECONDS = 10.0
_REPORT_SECONDS = 0.2
_MOST_DRAWS = 200


class Work(NamedTuple):
    """What a job has done since it last said."""

    cases: int
    fields: set[tuple[str, str]]
    wide: int
    all_fields: int


class Office(Protocol):
    """A job's dealings with the campaign."""

    def next_number(self) -> int: ...
    def send(self, news: Any) -> None: ...
    def lessons(self) -> list[Lesson]: ...


async def work(plan: Plan, index: int, office: Office) -> None:
    options = replace(plan.capture.options(plan.options), quiet=True, seed=plan.seed, fuzz=())
    pipeline = assemble(plan.capture.protocol, options)
    pipeline.loopback_only = not options.allow_remote
    datagrams = plan.capture.transport == "udp"
    rigged = open_harness(
        pipeline, to=plan.to, listen=plan.listen, command=plan.target, datagrams=datagrams
    )
    async with pipeline.running(), rigged as harness:
        for address in harness.addresses if plan.target is None else ():
            logger.info("listening on {}", address.authority)
        recorded = warn_of_missing_secrets(
            plan.capture.items(pipeline), plan.capture, pipeline, harness.side
        )
        items = list(itertools.islice(recorded, MOST_ITEMS))
        if next(recorded, None):
            logger.warning("only the first {:,} messages of the capture are used", MOST_ITEMS)
        job = _Job(plan, index, office, Material(items, harness.side, pipeline), pipeline.seed)
        with trio.move_on_after(plan.deadline - time.monotonic()) as scope:
            await job.prepare(harness, pipeline)
        if scope.cancelled_caught:
            raise UsageError("--time ran out before the unchanged recording had been played")
        with trio.move_on_after(plan.deadline - time.monotonic()):
            await job.run()


def _fields_in(steps: Iterable[Step]) -> set[tuple[str, str]]:
    return {(step.name, any_element(each.path)) for step in steps for each in step.mutations}


class _Job:
    def __init__(
        self, plan: Plan, index: int, office: Office, material: Material, seed: int
    ) -> None:
        self._plan, self._index, self._office, self._material = plan, index, office, material
        shard, shards = plan.shard
        self._wide = wide_changes(material, seed)[(shard - 1) % shards :: shards]
        self._guide = Guide(material, f"{plan.seed} {shard % shards}/{shards} {index}")
        self._known = Known(material)
        self._again = SecondTurns(len(self._wide))
        self._guided_pauses = itertools.count(1, 2)
        """Seconds between reviews in the guided phase, which finds most at its start."""
        self._tickets = itertools.count()
        self._number, self._cases, self._reported = 0, 0, 0.0
        self._fields: set[tuple[str, str]] = set()
        self._all_fields = _fields_in(step for change in self._wide for step in change.new)

    async def prepare(self, harness: Harness, pipeline: Pipeline) -> None:
        pipeline.add(scripter := Scripter(self._material))
        habits = await rehearse(harness, scripter, self._material)
        self._trials = Trials(harness, scripter, self._material, habits, self._play_again)
        await self._trials.prepare()
        self._triage = Triage(self._trials, self._known, self._teach)
        self._known.survived(tuple(self._material.steps))
        gc.freeze()  # this process is the job's alone, and the thousands of changes will stay

    async def run(self) -> None:
        # A case that there is no time to judge is not begun.
        left = self._plan.deadline - time.monotonic()
        last_call = self._plan.deadline - min(LATE_SECONDS / 2, left / 10)
        review_at, was_wide = self._next_review(), True
        try:
            while time.monotonic() < last_call and (turn := self._next()):
                if not await self._try(*turn):
                    return
                if was_wide and not self._is_wide(self._number):
                    review_at, was_wide = 0, False
                if time.monotonic() > review_at:
                    if self._again:
                        await self._review(last_call)
                    review_at = self._next_review()
            await self._review(last_call)
        finally:
            self._report()

    async def _review(self, last_call: float) -> None:
        """Play the cases that were cut short, and wait. A new case might crash it, and hide one."""
        trials = self._trials
        for round in itertools.count():
            for again in self._again.take(guided_too=not round):
                if time.monotonic() > last_call:
                    break
                self._catch_up()
                is_wide = self._is_wide(again.number)
                if case := self._known.worth_playing(again.case, is_wide=is_wide):
                    await self._try(case, again.number)
            if trials.against_client or not trials.history:
                break
            grace = trials.history[-1].time + LATE_SECONDS - trio.current_time()
            if not (verdict := await trials.judge(Pace.timeout, grace)):
                break
            await self._examine(verdict, after_wait=True)
            if not self._plan.target:
                break
        self._again.forgive_guided()

    def _next_review(self) -> float:
        """The time may end within the wide phase, and a late death takes seconds to shrink."""
        now, (least, most) = time.monotonic(), _REVIEW_SECONDS
        if self._is_wide(self._number):
            return now + min(max((self._plan.deadline - now) / 2, least), most)
        return now + min(next(self._guided_pauses), most)

    def _is_wide(self, number: int) -> bool:
        return number <= len(self._wide)

    def _catch_up(self) -> None:
        for lesson in self._office.lessons():
            self._known.learn(lesson)
        if time.monotonic() > self._reported + _REPORT_SECONDS:
            self._report()

    def _next(self) -> tuple[Case, int] | None:
        self._catch_up()
        while True:
            number = self._number = self._office.next_number()
            if self._plan.cases is not None and number > self._plan.cases:
                return None
            self._cases += 1
            if not self._is_wide(number):
                for _ in range(_MOST_DRAWS):
                    if case := self._known.worth_playing(self._guide.next_case(), is_wide=False):
                        return case, number
            elif case := self._known.worth_playing(self._wide[number - 1].case(self._material)):
                return case, number
            if time.monotonic() > self._plan.deadline:
                return None

    async def _try(self, case: Case, number: int) -> bool:
        """False if the campaign cannot go on."""
        trials = self._trials
        if trials.against_client and self._plan.target is None:
            with trio.move_on_after(_RETURN_SECONDS) as scope:
                await trials.screen(case, number)
            if scope.cancelled_caught and not trials.history:
                raise UsageError("the client did not come back for a case; let --target start it")
            gone = Verdict("crash", f"did not connect again within {_RETURN_SECONDS:g} s")
            verdict = gone if scope.cancelled_caught else None
        else:
            verdict = await trials.screen(case, number)
        self._fields |= _fields_in(case)
        if verdict:
            if not self._is_wide(number):
                self._guide.note_failure(case)
            await self._examine(verdict)
            return self._plan.target is not None
        self._guide.learn(case, trials.answers)
        if trials.answers and len(trials.history) > 1:  # so the one before was survived
            self._known.survived(trials.history[-2].case)
        return True

    async def _examine(self, verdict: Verdict, *, after_wait: bool = False) -> None:
        ticket = self._index, next(self._tickets)

        def save(blame: Blame, reproduced: bool) -> None:
            self._office.send(self._draft(ticket, blame, reproduced))

        if self._plan.target:
            await self._triage.examine(verdict, save, after_wait=after_wait)
        else:
            self._triage.suspect(verdict, save)

    def _draft(self, ticket: tuple[int, int], blame: Blame, reproduced: bool) -> Draft:
        plan, (verdict, items, delay) = self._plan, blame.failure
        folder = Path(tempfile.mkdtemp(prefix=f".draft-{os.getpid()}-", dir=plan.out))
        items = [item for item in items if not (isinstance(item, Message) and item.dropped)]
        has_opening = self._trials.opens(items)
        if verdict.kind == "hang" and not (has_opening or self._trials.against_client):
            items = [*items, *as_health_check(self._material.opening)]
        write_capture(folder / CASE, items, notes=self._trials.baseline(delay).as_notes())
        step, flaw = culprit_of(blame.case)
        finding = Finding(
            kind=verdict.kind,
            cause=verdict.cause,
            signal=verdict.signal,
            status=verdict.status,
            seed=plan.seed,
            case=blame.number,
            message=step.sketch.name,
            field=flaw and (flaw.field or None),
            mutation=flaw.kind.label if flaw else "out of order",
            steps=[each.name for each in blame.case],
            reproduced=reproduced,
            output=verdict.output,
            folder=folder,
        )
        identity = Identity.of(verdict, blame.case, is_late=blame.is_slow_to_show)
        return Draft(ticket, finding, identity)

    def _teach(self, lesson: Lesson) -> None:
        self._known.learn(lesson)
        self._office.send(lesson)

    def _play_again(self, history: Sequence[Played]) -> None:
        if self._plan.target and not self._trials.against_client:
            # The last is the likely cause, unless it drew nothing: then it may have come too late.
            self._again.owe(history[:-1] if self._trials.answers else history)

    def _report(self) -> None:
        fields = self._fields & self._all_fields
        self._office.send(Work(self._cases, fields, len(self._wide), len(self._all_fields)))
        self._cases, self._fields, self._reported = 0, set(), time.monotonic()
