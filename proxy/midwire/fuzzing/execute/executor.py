"""Playing cases against the target, and seeing what became of it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import trio

from ...pipeline.message import Event, Item
from ...replay import Harness, Pace, Verdict
from ...replay.judge import has_failed_for_good, judge_client, judge_server
from ..generate.case import Case
from ..generate.seed import Seed
from .dry_run import TargetProfile
from .script import CasePlugin

MOST_HISTORY = 20_000
"""Cases that one run of the target gets: all that a failure may have to be sought among."""
_LEAVING_SECONDS = 0.1


class Played(NamedTuple):
    case: Case
    number: int
    time: float


class Failure(NamedTuple):
    verdict: Verdict
    items: list[Item]
    """The live conversation."""
    delay: float
    needs_health_check: bool = False
    """Whether it may show only when the next client comes."""


class Load(NamedTuple):
    """What a run of the target has been given."""

    connections: int = 0
    messages: int = 0


class Executor:
    def __init__(
        self,
        harness: Harness,
        plugin: CasePlugin,
        seed: Seed,
        profile: TargetProfile,
        cut_short: Callable[[Sequence[Played]], None],
    ) -> None:
        """`cut_short` is told what a target had been sent when it was stopped."""
        self.harness, self.seed, self.profile = harness, seed, profile
        self.against_client = harness.side == "server"
        self.history: list[Played] = []
        self.load = Load()
        self.answers: set[tuple[str, str]] = set()
        """Of each that the latest case drew: the name of the one before it, and its own."""
        self.silences = 0
        """How many cases in a row have drawn none."""
        self.delivered = Played(tuple(seed.steps), 0, 0), list(seed.items)
        """The latest case that reached the target, and its conversation as far as it was kept."""
        self._plugin, self._cut_short = plugin, cut_short
        self._patience = (0.5 if self.against_client else 0.15) + 4 * profile.latency
        self._pace = Pace(
            speed=None,
            timeout=(0.5 if self.against_client else 0.05) + 4 * profile.latency,
            spacing=0,
            linger=self._patience if profile.closes else profile.latency,
            stay=profile.latency if profile.drops_data_at_hang_up else 0,
        )
        self._latest_answers: dict[int, str] = {}
        self._is_fresh, self._was_delivered = True, False
        self._proven: tuple[Case, Failure] | None = None

    async def screen(self, case: Case, number: int) -> Verdict | None:
        """Play `case` on the running target, as cheaply as can be. The verdict may be another's."""
        harness = self.harness
        if len(self.history) >= MOST_HISTORY:
            await self.restart()
        if not self.against_client:
            await harness.start()
        was_fresh, began = self._is_fresh, trio.current_time()
        is_stale = await self.play(case)
        is_stuck = trio.current_time() - began > self._patience
        self.history.append(played := Played(case, number, trio.current_time()))
        if self._was_delivered and (self.answers or was_fresh or not is_stale):
            self.delivered = played, self._plugin.seen
        # A refused login draws no answer. The next case shows whether the server still gives any.
        self.silences = 0 if self.answers else self.silences + 1
        if self.against_client or not harness.target:
            return await self.judge(self._patience if harness.target else Pace.timeout)
        if self._has_served_all:
            await harness.wait_until(harness.has_exited, _LEAVING_SECONDS)
        seems_well = self.silences < 2 and self.profile.closes and not (is_stale or is_stuck)
        if seems_well and not (await has_failed_for_good(harness) or await harness.seems_busy()):
            return None
        if verdict := await self.judge(self._patience):
            return verdict
        if harness.has_exited():
            await self.restart(retry=False)  # it has left by design
        elif (is_stuck or is_stale) and not was_fresh:
            await self.restart()  # earlier cases have left it full, mid-game or busy
        if is_stale and not was_fresh:
            return await self.screen(case, number)
        return None

    async def judge(self, timeout: float, grace: float = 0.0) -> Verdict | None:
        harness, profile = self.harness, self.profile
        if self.against_client:
            if not profile.baseline.leaves:
                timeout = min(timeout, 0.05 + profile.latency)
            return await judge_client(harness, profile.baseline, timeout)
        if not harness.has_exited():
            self.load = self.load._replace(connections=self.load.connections + 1)
        verdict = await judge_server(
            harness, self.seed.health_check, is_proven=True, timeout=timeout, grace=grace
        )
        return None if verdict and verdict.is_clean_exit and self._has_served_all else verdict

    async def attempt(self, case: Case, grace: float, *, final: bool = False) -> Failure | None:
        """Whether `case` fails. A `final` one has a fresh target, and the patience of a replay."""
        harness = self.harness
        if final and self._proven and self._proven[0] == case:
            return self._proven[1]
        if final or self.profile.client_limit:
            await self.restart()
        was_fresh = self._is_fresh
        await self.play(case)
        items, ended = self._plugin.seen, trio.current_time()
        has_shown = self.against_client or harness.has_failed()
        timeout, delay = Pace.timeout if final else self._patience, 0.0
        verdict = await self.judge(timeout)
        if not (verdict or self.against_client):
            await harness.wait_until(harness.has_failed, grace)
            # A hang may come late too.
            if await has_failed_for_good(harness) or grace > self._patience:
                delay = max(0, self.failed_at - ended)
                verdict = await self.judge(timeout)
        if verdict is None:
            return None
        await self.restart()
        failure = Failure(verdict, items, delay, needs_health_check=not has_shown)
        if was_fresh and verdict.kind != "hang":
            self._proven = case, failure
        return failure

    async def fails_unaided(self, case: Case, seconds: float) -> bool:
        """Whether a fresh target fails of `case` with no health check to follow it."""
        await self.restart()
        await self.play(case)
        await self.harness.wait_until(self.harness.has_failed, seconds)
        has_failed = await has_failed_for_good(self.harness)
        await self.restart()
        return has_failed

    async def rerun(
        self, suspects: Sequence[Played], gap: float, grace: float
    ) -> list[float] | None:
        """If they fail a fresh target: for those that were played, how long before it failed."""
        await self.restart()
        times = []
        for each in suspects:
            await self.play(each.case)
            times.append(trio.current_time())
            await self.harness.wait_until(self.harness.has_failed, gap)
            if await has_failed_for_good(self.harness):
                break
        if not await self.judge(self._patience, grace):
            return None
        return [self.failed_at - time for time in times]

    async def play(self, case: Case) -> bool:
        """Whether the part that keeps to the recording went unanswered."""
        self.answers, self._latest_answers, self._is_fresh = set(), {}, False
        with self._plugin.recording():
            script = self._plugin.script(case)
            outcome = await self.harness.play(script, self._pace, watch=self._hear)
        self._was_delivered = bool(outcome.connected)
        self.load = Load(self.load.connections + outcome.connected, self.load.messages + len(case))
        return bool(outcome.missing or outcome.refusal)

    @property
    def failed_at(self) -> float:
        """When the target had its first fault, or died; if it only hangs, now."""
        program = self.harness.target and self.harness.target.program
        ended_at = program.ended_at if program else None
        return self.harness.first_fault_at or ended_at or trio.current_time()

    async def restart(self, *, retry: bool = True) -> None:
        if retry:
            self._cut_short(self.history)
        self.history, self.load = [], Load()
        if not self._is_fresh:
            await self.harness.restart()
            self._is_fresh = True

    @property
    def _has_served_all(self) -> bool:
        limit = self.profile.client_limit
        return limit is not None and self.load.connections >= limit

    def _hear(self, items: Sequence[Item]) -> None:
        latest = self._latest_answers
        for item in items:
            if item.sender != self.harness.side and not isinstance(item, Event):
                number = item.connection.id
                for part in item.parts or (item,):
                    self.answers.add((latest.get(number, ""), part.name))
                    latest[number] = part.name
