"""One worker of a campaign: a process with a target of its own, which plays case after case."""

import gc
import itertools
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import trio
from loguru import logger

from ..errors import UsageError
from ..loading.installed import assemble
from ..replay import Harness, Pace, Verdict, open_harness, pair
from ..replay.lacking import warn_of_missing_secrets
from .execute.controls import Controls
from .execute.dry_run import TargetProfile, dry_run
from .execute.executor import Executor, Played
from .execute.retries import LATE_SECONDS, Retries
from .execute.script import CasePlugin
from .generate.case import Case
from .generate.generator import CaseGenerator, fields_in
from .generate.seed import Seed
from .plan import Plan
from .triage.blame import Blame
from .triage.drafts import write_draft
from .triage.findings import Certainty, Revision
from .triage.known import KnownCrash, KnownCrashes
from .triage.triage import Triage

MOST_ITEMS = 5000
_REVIEW_SECONDS = 5.0, 60.0
"""The least and the most between two reviews in the deterministic stage."""
_RETURN_SECONDS = 10.0
_REPORT_SECONDS = 0.2


class WorkDone(NamedTuple):
    """What a worker has done since it last said."""

    cases: int
    fields: set[tuple[str, str]]
    deterministic_cases: int
    all_fields: int


class CampaignChannel(Protocol):
    def next_number(self) -> int: ...
    def send(self, news: WorkDone | Revision | KnownCrash) -> None: ...
    def known_crashes(self) -> list[KnownCrash]:
        """Those that other workers have found since the last call."""


async def work(plan: Plan, index: int, channel: CampaignChannel) -> None:
    capture = plan.capture
    options = replace(capture.options(plan.options), quiet=True, seed=plan.seed, fuzz=())
    pipeline = assemble(capture.protocol, options)
    pipeline.loopback_only = not options.allow_remote
    opening = open_harness(
        pipeline,
        to=plan.to,
        listen=plan.listen,
        command=plan.target,
        pairing=pair(capture, plan.to, plan.listen, plan.options),
        settings=plan.settings,
        rules=plan.output_rules,
    )
    async with pipeline.running(), opening as harness:
        if plan.target is None:
            for address in harness.addresses:
                logger.info("listening on {}", address.authority)
        harness.watch_plugins()
        seed = _read_seed(plan, harness)
        generator = CaseGenerator(seed, pipeline.seed, plan.shard, index)
        pipeline.add(plugin := CasePlugin(seed))
        with trio.move_on_after(plan.deadline - time.monotonic()) as scope:
            profile = await dry_run(harness, plugin, seed, plan.deadline)
        if scope.cancelled_caught:
            raise UsageError("--time ran out before the unchanged recording had been played")
        worker = _Worker(plan, index, channel, harness, plugin, seed, generator, profile)
        gc.freeze()  # this process is the worker's alone, and the thousands of changes will stay
        with trio.move_on_after(plan.deadline - time.monotonic()):
            await worker.run()


def _read_seed(plan: Plan, harness: Harness) -> Seed:
    capture, pipeline = plan.capture, harness.pipeline
    recorded = warn_of_missing_secrets(capture.items(pipeline), capture, pipeline, harness.side)
    items = list(itertools.islice(recorded, MOST_ITEMS))
    if next(recorded, None):
        logger.warning("only the first {:,} messages of the capture are used", MOST_ITEMS)
    return Seed(items, harness.side, pipeline)


class _Worker:
    def __init__(
        self,
        plan: Plan,
        index: int,
        channel: CampaignChannel,
        harness: Harness,
        plugin: CasePlugin,
        seed: Seed,
        generator: CaseGenerator,
        profile: TargetProfile,
    ) -> None:
        self._plan, self._channel, self._generator = plan, channel, generator
        self._known = KnownCrashes(seed)
        self._known.survived(tuple(seed.steps))
        self._executor = Executor(harness, plugin, seed, profile, self._play_again)
        controls = Controls(self._executor, plugin)
        self._triage = Triage(self._executor, controls, self._known, self._share)
        self._retries = Retries(generator.deterministic_cases)
        self._havoc_pauses = itertools.count(1, 2)
        """Seconds between reviews in the havoc stage, which finds most at its start."""
        self._tickets = ((index, count) for count in itertools.count())
        self._is_deterministic = True
        self._can_go_on = True
        """Without `--target`, a peer that has failed cannot be had afresh."""
        self._cases, self._reported = 0, 0.0
        self._fields: set[tuple[str, str]] = set()

    async def run(self) -> None:
        # A case that there is no time to judge is not begun.
        left = self._plan.deadline - time.monotonic()
        last_call = self._plan.deadline - min(LATE_SECONDS / 2, left / 10)
        review_at = self._next_review()
        try:
            while self._can_go_on and time.monotonic() < last_call and (chosen := self._choose()):
                case, number = chosen
                await self._try(case, number)
                if self._is_deterministic and not self._generator.is_deterministic(number):
                    review_at, self._is_deterministic = 0, False
                if time.monotonic() > review_at:
                    if self._retries:
                        await self._review(last_call)
                    review_at = self._next_review()
            await self._review(last_call)
        finally:
            self._report()

    def _choose(self) -> tuple[Case, int] | None:
        self._catch_up()
        while time.monotonic() < self._plan.deadline:
            number = self._channel.next_number()
            if self._plan.cases is not None and number > self._plan.cases:
                break
            self._cases += 1
            for candidate in self._generator.candidates(number):
                if case := self._worth_playing(candidate, number):
                    return case, number
        return None

    def _worth_playing(self, case: Case, number: int) -> Case:
        is_deterministic = self._generator.is_deterministic(number)
        return self._known.worth_playing(case, is_deterministic=is_deterministic)

    async def _try(self, case: Case, number: int) -> None:
        executor, havoc = self._executor, self._generator.havoc
        verdict = await self._screen(case, number)
        self._fields |= fields_in(case)
        if verdict:
            if not self._generator.is_deterministic(number):
                havoc.note_failure(case)
            await self._examine(verdict)
        else:
            havoc.learn(case, executor.answers)
            if executor.answers and len(executor.history) > 1:  # so the one before was survived
                self._known.survived(executor.history[-2].case)

    async def _screen(self, case: Case, number: int) -> Verdict | None:
        executor = self._executor
        if self._plan.target or not executor.against_client:
            return await executor.screen(case, number)
        with trio.move_on_after(_RETURN_SECONDS):
            return await executor.screen(case, number)
        if not executor.history:
            raise UsageError("the client did not come back for a case; let --target start it")
        return Verdict("crash", f"did not connect again within {_RETURN_SECONDS:g} s")

    async def _examine(self, verdict: Verdict, *, after_wait: bool = False) -> None:
        ticket = next(self._tickets)

        def save(blame: Blame | None, certainty: Certainty) -> None:
            draft = write_draft(self._plan, self._executor, blame, certainty) if blame else None
            self._channel.send(Revision(ticket, draft))

        has_failed = await self._triage.examine(verdict, save, after_wait=after_wait)
        self._can_go_on = bool(self._plan.target) or not has_failed

    async def _review(self, last_call: float) -> None:
        """Play the cases that were cut short, and wait. A new case might crash it, and hide one."""
        executor, is_first_round = self._executor, True
        while self._can_go_on:
            for again in self._retries.take(havoc_too=is_first_round):
                if time.monotonic() > last_call:
                    break
                self._catch_up()
                if case := self._worth_playing(again.case, again.number):
                    await self._try(case, again.number)
            if executor.against_client or not executor.history:
                break
            grace = executor.history[-1].time + LATE_SECONDS - trio.current_time()
            if not (verdict := await executor.judge(Pace.timeout, grace)):
                break
            await self._examine(verdict, after_wait=True)
            is_first_round = False
        self._retries.drop_havoc()

    def _next_review(self) -> float:
        """The time may end within the first stage, and a late death takes seconds to shrink."""
        now, (least, most) = time.monotonic(), _REVIEW_SECONDS
        if self._is_deterministic:
            return now + min(max((self._plan.deadline - now) / 2, least), most)
        return now + min(next(self._havoc_pauses), most)

    def _play_again(self, history: Sequence[Played]) -> None:
        if self._plan.target and not self._executor.against_client:
            # The last is the likely cause, unless it drew nothing: then it may have come too late.
            self._retries.add(history[:-1] if self._executor.answers else history)

    def _catch_up(self) -> None:
        for crash in self._channel.known_crashes():
            self._learn(crash)
        if time.monotonic() > self._reported + _REPORT_SECONDS:
            self._report()

    def _share(self, crash: KnownCrash) -> None:
        self._learn(crash)
        self._channel.send(crash)

    def _learn(self, crash: KnownCrash) -> None:
        self._known.learn(crash)
        if crash.is_survived and crash.ending and crash.ending.stack:
            self._executor.harness.monitor.known.add(crash.ending.stack)

    def _report(self) -> None:
        stage, fields = self._generator.deterministic_cases, self._generator.fields
        self._channel.send(WorkDone(self._cases, self._fields & fields, stage, len(fields)))
        self._cases, self._fields, self._reported = 0, set(), time.monotonic()
