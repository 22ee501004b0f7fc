"""One worker of a campaign: a process with a target of its own, which plays case after case.

`_Worker.run` is the loop: choose a case (`generate`, which mutates), run and judge it (`execute`),
and then make a finding of it (`triage`) or keep it if it has reached something new (`Keeper`).
"""

import gc
import itertools
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import trio
from loguru import logger

from ..errors import UsageError
from ..loading.installed import assemble
from ..replay import Harness, Pace, Verdict, open_harness, pair, playable
from ..replay.lacking import warn_of_missing_secrets
from .corpus_folder import CorpusFolder
from .coverage import CoverageProbe, Reach
from .execute.controls import Controls
from .execute.dry_run import TargetProfile, accepted_version, dry_run
from .execute.executor import Executor, Played
from .execute.retries import LATE_SECONDS, Retries
from .execute.script import CasePlugin
from .feedback import AnswerFeedback, EdgeFeedback
from .generate.case import Case, changed_places
from .generate.generator import CaseGenerator
from .generate.seed import Seed
from .generate.thinning import versions_of
from .generate.vocabulary import dictionary_for
from .keeper import Keeper
from .plan import Plan
from .progress import WorkDone
from .triage.blame import Blame
from .triage.drafts import write_draft
from .triage.findings import Certainty, Revision
from .triage.known import KnownCrash, KnownCrashes
from .triage.triage import Triage

_REVIEW_SECONDS = 5.0, 60.0
"""The least and the most between two reviews in the deterministic stage."""
_REVIEW_SHARE = 0.08
"""Of the time after that stage."""
_MOST_TRIES = 4
"""One burst may meet several bugs."""
_RETURN_SECONDS = 10.0
_REPORT_SECONDS = 0.2
_SHARING_SECONDS = 2.0


class CampaignChannel(Protocol):
    def next_number(self) -> int: ...
    def send(self, news: WorkDone | Revision | KnownCrash) -> None: ...
    def known_crashes(self) -> list[KnownCrash]:
        """Those that other workers have found since the last call."""


async def work(plan: Plan, index: int, channel: CampaignChannel) -> None:
    capture, options = plan.captures[0], plan.options
    for each in plan.captures:
        options = each.options(options)
    options = replace(options, quiet=True, seed=plan.seed, fuzz=())
    pipeline = assemble(capture.protocol, options)
    pipeline.loopback_only = not options.allow_remote
    with CoverageProbe() as probe:
        opening = open_harness(
            pipeline,
            to=plan.to,
            listen=plan.listen,
            command=plan.target,
            pairing=pair(capture, plan.to, plan.listen, plan.options),
            settings=plan.settings,
            rules=plan.output_rules,
            instrumentation=probe if plan.coverage else None,
        )
        async with pipeline.running(), opening as harness:
            if plan.target is None:
                for address in harness.addresses:
                    logger.info("listening on {}", address.authority)
            harness.watch_plugins()
            pipeline.add(plugin := CasePlugin(harness.side))
            with trio.move_on_after(plan.deadline - time.monotonic()) as scope:
                seed = await _read_seed(plan, harness, plugin)
                profile = await dry_run(harness, plugin, seed, plan.deadline)
                if harness.side == "client":
                    await harness.start()  # its files are found through its process
            if scope.cancelled_caught:
                raise UsageError("--time ran out before the unchanged recording had been played")
            worker = _Worker(plan, index, channel, harness, plugin, seed, profile, probe)
            harness.defers_secrets = True
            gc.freeze()  # this process is the worker's alone, and the thousands of changes stay
            with trio.move_on_after(plan.deadline - time.monotonic()):
                await worker.run()


async def _read_seed(plan: Plan, harness: Harness, plugin: CasePlugin) -> Seed:
    pipeline, side, recordings = harness.pipeline, harness.side, []
    for capture in plan.captures:
        items = warn_of_missing_secrets(playable(capture, pipeline, side), capture, pipeline, side)
        versions = versions_of(items, side)
        recordings.append(
            await accepted_version(harness, plugin, capture.path, versions, plan.deadline)
        )
    return Seed(recordings, side, pipeline)


class _Worker:
    def __init__(
        self,
        plan: Plan,
        index: int,
        channel: CampaignChannel,
        harness: Harness,
        plugin: CasePlugin,
        seed: Seed,
        profile: TargetProfile,
        probe: CoverageProbe,
    ) -> None:
        self._plan, self._channel, self._probe = plan, channel, probe
        words = dictionary_for(seed, harness, plan.words, plan.target)
        self._generator = generator = CaseGenerator(
            seed, words, plan, index, is_guided=bool(probe.source)
        )
        self._reach = reach = Reach()
        reach.add_recording(probe.read())  # all since the first start
        self._recorded = reach.seen
        self._executor = executor = Executor(
            harness, plugin, seed, profile, probe, reach, self._play_again
        )
        self._known = KnownCrashes(seed)
        for recording in seed.recordings:
            self._known.survived(tuple(recording.steps))
        self._triage = Triage(executor, Controls(executor), self._known, self._share)
        self._retries = Retries(generator.is_deterministic, is_guided=bool(probe.source))
        self._folder = CorpusFolder(plan.corpus, seed, harness.pipeline)
        self._feedback = EdgeFeedback(executor, reach) if probe.source else AnswerFeedback(executor)
        self._keeper = Keeper(
            executor, self._feedback, generator, words, self._folder, probe, self._survives
        )
        self._tickets = ((index, count) for count in itertools.count())
        self._number = 0
        """Of the case at hand."""
        self._can_go_on = True
        """Without `--target`, a peer that has failed cannot be had afresh."""
        self._done, self._reported, self._shared = WorkDone(), 0.0, 0.0

    async def run(self) -> None:
        # A case that there is no time to judge is not begun.
        left = self._plan.deadline - time.monotonic()
        last_call = self._plan.deadline - min(LATE_SECONDS / 2, left / 10)
        review_at, was_early = self._next_review(0), True
        try:
            await self._start_from_recordings()
            while self._can_go_on and time.monotonic() < last_call and (case := self._choose()):
                await self._try(case)
                if was_early and not self._generator.is_early(self._number):
                    review_at, was_early = 0, False
                if (began := time.monotonic()) > review_at:
                    if self._retries:
                        await self._review(last_call)
                    review_at = self._next_review(time.monotonic() - began)
                if (
                    self._probe.source or not was_early
                ) and began > self._shared + _SHARING_SECONDS:
                    await self._take_in_others_cases()
            await self._review(last_call)
        finally:
            self._report()

    @property
    def _is_deterministic(self) -> bool:
        return self._generator.is_deterministic(self._number)

    async def _start_from_recordings(self) -> None:
        executor = self._executor
        if self._probe.source:
            for recording in executor.seed.recordings * 2:  # a second client runs other code
                if await self._survives(tuple(recording.steps)):
                    self._reach.add_recording(executor.trace)
        self._recorded = self._reach.seen
        self._keeper.learn_words()
        for case in self._generator.starts():
            await self._keeper.start_from(case)
        await self._take_in_others_cases()

    async def _take_in_others_cases(self) -> None:
        """Those of other jobs, other shards and earlier campaigns."""
        for stored in self._folder.new_cases():
            self._catch_up()
            case = self._worth_playing(stored)
            if case and self._generator.allows(case) and await self._survives(case):
                await self._keeper.consider(case, is_stored=True)
        self._shared = time.monotonic()

    def _choose(self) -> Case:
        """Empty once there are no more."""
        self._catch_up()
        while time.monotonic() < self._plan.deadline:
            self._number = self._channel.next_number()
            if self._plan.cases is not None and self._number > self._plan.cases:
                break
            self._done.cases += 1
            for candidate in self._generator.candidates(self._number):
                if case := self._worth_playing(candidate):
                    return case
        return ()

    def _worth_playing(self, case: Case) -> Case:
        return self._known.worth_playing(case, is_deterministic=self._is_deterministic)

    async def _try(self, case: Case) -> None:
        executor = self._executor
        self._done.note_tried(case)
        for tries_left in reversed(range(_MOST_TRIES)):
            if await self._survives(case):
                break
            if self._is_deterministic:
                return
            self._generator.havoc.note_failure(case)
            # The steps after the fatal one have not had their turn.
            rest = self._worth_playing(case)
            if not (tries_left and rest and rest != case):
                return
            case = rest
        self._generator.sweeps.note_counts(case, executor.counts)
        if len(changed_places(case)) == 1:
            self._done.note_answers(case, executor.answers_to_change())
        await self._keeper.consider(case)

    async def _survives(self, case: Case) -> bool:
        executor = self._executor
        if not self._can_go_on:
            return False
        if verdict := await self._screen(case, self._number):
            await self._examine(verdict)
            return False
        if executor.answers and len(executor.history) > 1:  # so the one before was survived
            self._known.survived(executor.history[-2].case)
        return True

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
        self._report()  # this may take long

        def save(blame: Blame | None, certainty: Certainty) -> None:
            draft = write_draft(self._plan, self._executor, blame, certainty) if blame else None
            self._channel.send(Revision(ticket, draft))

        has_failed = await self._triage.examine(verdict, save, after_wait=after_wait)
        self._can_go_on = bool(self._plan.target) or not has_failed

    async def _review(self, last_call: float) -> None:
        """Play the cases that were cut short, and wait. A new case might crash it, and hide one."""
        executor, is_first_round, number = self._executor, True, self._number
        while self._can_go_on:
            for again in self._retries.take(havoc_too=is_first_round):
                if time.monotonic() > last_call:
                    break
                self._catch_up()
                self._number = again.number
                if case := self._worth_playing(again.case):
                    await self._try(case)
            if executor.against_client or not executor.history:
                break
            grace = executor.history[-1].time + LATE_SECONDS - trio.current_time()
            if not (verdict := await executor.judge(Pace.timeout, grace)):
                break
            await self._examine(verdict, after_wait=True)
            is_first_round = False
        self._retries.drop_havoc()
        self._number = number

    def _next_review(self, latest_took: float) -> float:
        """The time may end within the first stage, and a late death takes seconds to shrink."""
        now, (least, most) = time.monotonic(), _REVIEW_SECONDS
        if self._generator.is_early(self._number):
            return now + min(max((self._plan.deadline - now) / 2, least), most)
        return now + max(1, latest_took / _REVIEW_SHARE)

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
        if crash.ending:
            self._executor.fatal_edges.learn(crash.ending.stack)
        if crash.is_survived and crash.ending and crash.ending.stack:
            self._executor.harness.monitor.known.add(crash.ending.stack)

    def _report(self) -> None:
        done, self._done, self._reported = self._done, WorkDone(), time.monotonic()
        done.deterministic_cases = self._generator.deterministic_cases
        done.fields = self._generator.fields
        done.coverage = self._probe.source.value if self._probe.source else None
        done.recorded, done.seen, done.kept = self._recorded, self._reach.seen, self._folder.size
        self._channel.send(done)
