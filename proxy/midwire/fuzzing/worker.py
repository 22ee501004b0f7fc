"""One worker of a campaign: a process with a target of its own, which plays case after case.

`_Worker.run` is the loop: choose and mutate (`CaseGenerator`), run and judge (`Runner`), and keep
what has reached something new (`Keeper`).
"""

import gc
import time
from collections.abc import Sequence
from dataclasses import replace

import trio
from loguru import logger

from ..errors import UsageError
from ..loading.installed import assemble
from ..replay import Harness, open_harness, pair, playable
from ..replay.lacking import warn_of_missing_secrets
from .corpus_folder import CorpusFolder
from .coverage import CoverageProbe, Reach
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
from .runner import CampaignChannel, Runner

_MOST_TRIES = 4
"""One burst may meet several bugs."""
_REPORT_SECONDS = 0.2
_SHARING_SECONDS = 2.0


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
        self._runner = runner = Runner(plan, index, channel, executor, self._report)
        self._retries = Retries(generator, plan.deadline, is_guided=bool(probe.source))
        self._folder = CorpusFolder(plan.corpus, seed, harness.pipeline)
        feedback = EdgeFeedback(executor, reach) if probe.source else AnswerFeedback(executor)
        self._keeper = Keeper(
            executor, feedback, generator, words, self._folder, probe, runner.survives
        )
        # A case that there is no time to judge is not begun.
        left = plan.deadline - time.monotonic()
        self._last_call = plan.deadline - min(LATE_SECONDS / 2, left / 10)
        self._done, self._reported, self._shared = WorkDone(), 0.0, 0.0

    async def run(self) -> None:
        try:
            await self._start_from_recordings()
            while case := self._choose():
                await self._try(case)
                if self._retries.are_due(self._runner.number):
                    await self._review()
                if self._is_sharing_due:
                    await self._take_in_others_cases()
            await self._review()
        finally:
            self._report()

    def _choose(self) -> Case:
        """Empty once there are no more."""
        while self._has_time:
            number = self._runner.number = self._channel.next_number()
            if self._plan.cases is not None and number > self._plan.cases:
                break
            self._done.cases += 1
            for candidate in self._generator.candidates(number):
                if case := self._worth_playing(candidate):
                    return case
        return ()

    async def _try(self, case: Case) -> None:
        self._done.note_tried(case)
        if survived := await self._survived_part(case):
            self._generator.sweeps.note_counts(survived, self._executor.counts)
            if len(changed_places(survived)) == 1:
                self._done.note_answers(survived, self._executor.answers_to_change())
            await self._keeper.consider(survived)

    async def _survived_part(self, case: Case) -> Case:
        """The steps after a fatal one have not had their turn, so they are played without it."""
        for _ in range(_MOST_TRIES):
            if await self._runner.survives(case):
                return case
            if self._is_deterministic:
                break
            self._generator.havoc.note_failure(case)
            failed, case = case, self._worth_playing(case)
            if case in ((), failed):
                break
        return ()

    async def _start_from_recordings(self) -> None:
        if self._probe.source:
            for recording in self._executor.seed.recordings * 2:  # a second client runs other code
                if await self._runner.survives(tuple(recording.steps)):
                    self._reach.add_recording(self._executor.trace)
        self._recorded = self._reach.seen
        self._keeper.learn_words()
        for case in self._generator.starts():
            await self._keeper.start_from(case)
        await self._take_in_others_cases()

    async def _take_in_others_cases(self) -> None:
        """Those of other jobs, other shards and earlier campaigns."""
        for stored in self._folder.new_cases():
            case = self._worth_playing(stored)
            if case and self._generator.allows(case) and await self._runner.survives(case):
                await self._keeper.consider(case, is_stored=True)
        self._shared = time.monotonic()

    async def _review(self) -> None:
        """Play the cases that were cut short, and wait. A new case might crash it, and hide one."""
        runner, is_first_round = self._runner, True
        number, began = runner.number, time.monotonic()
        while runner.can_go_on:
            for again in self._retries.take(havoc_too=is_first_round):
                if not self._has_time:
                    break
                runner.number = again.number
                if case := self._worth_playing(again.case):
                    await self._try(case)
            if await runner.survives_waiting():
                break
            is_first_round = False
        runner.number = number
        self._retries.note_review(number, time.monotonic() - began)

    def _play_again(self, history: Sequence[Played]) -> None:
        if self._plan.target and not self._executor.against_client:
            # The last is the likely cause, unless it drew nothing: then it may have come too late.
            self._retries.add(history[:-1] if self._executor.answers else history)

    def _worth_playing(self, case: Case) -> Case:
        if time.monotonic() > self._reported + _REPORT_SECONDS:  # every case passes here
            self._report()
        return self._runner.worth_playing(case, is_deterministic=self._is_deterministic)

    @property
    def _has_time(self) -> bool:
        return self._runner.can_go_on and time.monotonic() < self._last_call

    @property
    def _is_deterministic(self) -> bool:
        return self._generator.is_deterministic(self._runner.number)

    @property
    def _is_sharing_due(self) -> bool:
        is_of_use = self._probe.source or not self._generator.is_early(self._runner.number)
        return bool(is_of_use) and time.monotonic() > self._shared + _SHARING_SECONDS

    def _report(self) -> None:
        done, self._done, self._reported = self._done, WorkDone(), time.monotonic()
        done.deterministic_cases = self._generator.deterministic_cases
        done.fields = self._generator.fields
        done.coverage = self._probe.source.value if self._probe.source else None
        done.recorded, done.seen, done.kept = self._recorded, self._reach.seen, self._folder.size
        self._channel.send(done)
