"""Running a case and judging the target. A failure goes to `triage`, and is then avoided."""

import itertools
from collections.abc import Callable
from typing import Protocol

import trio

from ..errors import UsageError
from ..replay import Pace, Verdict
from .execute.controls import Controls
from .execute.executor import Executor
from .execute.retries import LATE_SECONDS
from .generate.case import Case
from .plan import Plan
from .progress import WorkDone
from .triage.blame import Blame
from .triage.drafts import write_draft
from .triage.findings import Certainty, Revision
from .triage.known import KnownCrash, KnownCrashes
from .triage.triage import Triage

_RETURN_SECONDS = 10.0


class CampaignChannel(Protocol):
    def next_number(self) -> int: ...
    def send(self, news: WorkDone | Revision | KnownCrash) -> None: ...
    def known_crashes(self) -> list[KnownCrash]:
        """Those that other workers have found since the last call."""


class Runner:
    def __init__(
        self,
        plan: Plan,
        index: int,
        channel: CampaignChannel,
        executor: Executor,
        before_triage: Callable[[], None],
    ) -> None:
        self.number = 0
        """Of the case at hand."""
        self.can_go_on = True
        """Without `--target`, a peer that has failed cannot be had afresh."""
        self._plan, self._channel, self._executor = plan, channel, executor
        self._before_triage = before_triage
        self._known = KnownCrashes(executor.seed)
        for recording in executor.seed.recordings:
            self._known.survived(tuple(recording.steps))
        self._triage = Triage(executor, Controls(executor), self._known, self._share)
        self._tickets = ((index, count) for count in itertools.count())

    def worth_playing(self, case: Case, *, is_deterministic: bool) -> Case:
        """`case` without the steps that any worker has found fatal, or else nothing."""
        for crash in self._channel.known_crashes():
            self._learn(crash)
        return self._known.worth_playing(case, is_deterministic=is_deterministic)

    async def survives(self, case: Case) -> bool:
        executor = self._executor
        if not self.can_go_on:
            return False
        if verdict := await self._screen(case):
            await self._examine(verdict)
            return False
        if executor.answers and len(executor.history) > 1:  # so the one before was survived
            self._known.survived(executor.history[-2].case)
        return True

    async def survives_waiting(self) -> bool:
        """Whether a server is still well once its latest case has had time to work."""
        executor = self._executor
        if executor.against_client or not executor.history:
            return True
        grace = executor.history[-1].time + LATE_SECONDS - trio.current_time()
        if verdict := await executor.judge(Pace.timeout, grace):
            await self._examine(verdict, after_wait=True)
        return verdict is None

    async def _screen(self, case: Case) -> Verdict | None:
        executor = self._executor
        if self._plan.target or not executor.against_client:
            return await executor.screen(case, self.number)
        with trio.move_on_after(_RETURN_SECONDS):
            return await executor.screen(case, self.number)
        if not executor.history:
            raise UsageError("the client did not come back for a case; let --target start it")
        return Verdict("crash", f"did not connect again within {_RETURN_SECONDS:g} s")

    async def _examine(self, verdict: Verdict, *, after_wait: bool = False) -> None:
        ticket = next(self._tickets)
        self._before_triage()

        def save(blame: Blame | None, certainty: Certainty) -> None:
            draft = write_draft(self._plan, self._executor, blame, certainty) if blame else None
            self._channel.send(Revision(ticket, draft))

        has_failed = await self._triage.examine(verdict, save, after_wait=after_wait)
        self.can_go_on = bool(self._plan.target) or not has_failed

    def _share(self, crash: KnownCrash) -> None:
        self._learn(crash)
        self._channel.send(crash)

    def _learn(self, crash: KnownCrash) -> None:
        self._known.learn(crash)
        if crash.ending:
            self._executor.fatal_edges.learn(crash.ending.stack)
        if crash.is_survived and crash.ending and crash.ending.stack:
            self._executor.harness.monitor.known.add(crash.ending.stack)
