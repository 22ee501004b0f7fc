"""Playing cases against the target, and seeing what became of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import trio

from ..pipeline.message import Event, Item, Message
from ..replay import Baseline, Harness, Pace, Verdict, opening_of
from .case import Case
from .material import Material
from .script import Scripter

MOST_HISTORY = 20_000
"""Cases that one run of the target gets: all that a failure may have to be sought among."""


@dataclass(frozen=True)
class Habits:
    """How the target behaved in the unchanged run."""

    baseline: Baseline
    latency: float
    closes: bool
    """Whether it closes a connection once it has read all of it."""


class Played(NamedTuple):
    case: Case
    number: int
    time: float


class Failure(NamedTuple):
    verdict: Verdict
    items: list[Item]
    """The live conversation."""
    delay: float


class Trials:
    def __init__(
        self,
        harness: Harness,
        scripter: Scripter,
        material: Material,
        habits: Habits,
        cut_short: Callable[[Sequence[Played]], None],
    ) -> None:
        """`cut_short` is told what a target had been sent when it was stopped."""
        self.material = material
        self.history: list[Played] = []
        self.answers: set[tuple[str, str]] = set()
        """Of each that the latest case drew: the name of the one before it, and its own."""
        self._latest_answers: dict[int, str] = {}
        self.silences = 0
        """How many cases in a row have drawn none."""
        self.delivered = Played(tuple(material.steps), 0, 0), list(material.items)
        """The latest case that reached the target, and its conversation as far as it was kept."""
        self.against_client = harness.side == "server"
        self.harness = harness
        self._scripter, self._habits, self._cut_short = scripter, habits, cut_short
        self._patience = (0.5 if self.against_client else 0.15) + 4 * habits.latency
        linger = self._patience if habits.closes else habits.latency
        wait = (0.5 if self.against_client else 0.05) + 4 * habits.latency
        self._pace = Pace(speed=None, timeout=wait, spacing=0, linger=linger)
        self._is_fresh = self._was_delivered = False
        self._conversation: list[Item] = []
        self._proven: tuple[Case, Failure] | None = None

    async def prepare(self) -> None:
        """Pause before each hang-up, if the server needs that."""
        if not self.against_client and await self._drops_data_at_hang_up():
            self._pace = replace(self._pace, stay=self._habits.latency)
        await self.restart()

    async def _drops_data_at_hang_up(self) -> bool:
        """Some servers drop what comes together with a hang-up, as a case's change would."""
        material = self.material
        first = next((n for n, step in enumerate(material.steps) if material.is_answered(step)), -1)
        if first < 0:
            return False
        answers, self.answers = material.answers[first], set()
        script = self._scripter.script(tuple(material.steps[: first + 1]))
        self._is_fresh = False
        await self.harness.play(script[: -len(answers)], self._pace, watch=self._hear)
        heard = {name for _, name in self.answers}
        return not all(each.name in heard for each in answers if isinstance(each, Message))

    async def screen(self, case: Case, number: int) -> Verdict | None:
        """Play `case` on the running target, as cheaply as can be. The verdict may be another's."""
        if len(self.history) >= MOST_HISTORY:
            await self.restart()
        if not self.against_client:
            await self.harness.start()
        was_fresh, began = self._is_fresh, trio.current_time()
        is_stale = await self._play(case)
        is_stuck = trio.current_time() - began > self._patience
        self.history.append(played := Played(case, number, trio.current_time()))
        if self._was_delivered and (self.answers or was_fresh or not is_stale):
            self.delivered = played, self._conversation
        target = self.harness.target
        # A refused login draws no answer. The next case shows whether the server still gives any.
        self.silences = 0 if self.answers else self.silences + 1
        seems_well = self.silences < 2 and self._habits.closes and not (is_stale or is_stuck)
        if seems_well and target and not self.against_client:
            return target.exit
        if verdict := await self.judge(self._patience if target else Pace.timeout):
            return verdict
        if target and not self.against_client and (is_stuck or is_stale) and not was_fresh:
            await self.restart()  # earlier cases have left it full, mid-game or busy
            if is_stale:
                return await self.screen(case, number)
        return None

    async def judge(self, timeout: float, grace: float = 0.0) -> Verdict | None:
        habits, target = self._habits, self.harness.target
        if self.against_client and not habits.baseline.leaves:
            timeout = min(timeout, 0.05 + habits.latency)
        verdict = await self.harness.judge(
            self.material.opening, habits.baseline, timeout=timeout, grace=grace
        )
        if verdict and verdict.status is None and target and target.has_reported:
            await target.wait(Pace.timeout)  # a sanitizer takes its time over a stack
            if target.exit:
                return await self.harness.judge((), habits.baseline, timeout=0)
        return verdict

    async def attempt(self, case: Case, grace: float, *, final: bool = False) -> Failure | None:
        """Whether `case` fails. A `final` one has a fresh target, and the patience of a replay."""
        if final and self._proven and self._proven[0] == case:
            return self._proven[1]
        if final:
            await self.restart()
        was_fresh = self._is_fresh
        await self._play(case)
        items, ended, delay = self._conversation, trio.current_time(), 0.0
        verdict = await self.judge(Pace.timeout if final else self._patience)
        if not (verdict or self.against_client) and (target := self.harness.target):
            await target.wait(grace)
            verdict, delay = target.exit, max(0, self.failed_at - ended)
            if not verdict and grace > self._patience:  # a hang may come late too
                verdict = await self.judge(Pace.timeout if final else self._patience)
        if verdict is None:
            return None
        await self.restart()
        failure = Failure(verdict, items, delay)
        if was_fresh and verdict.kind == "crash":
            self._proven = case, failure
        return failure

    async def rerun(
        self, suspects: Sequence[Played], gap: float, grace: float
    ) -> list[float] | None:
        """If they fail a fresh target: for those that were played, how long before its end."""
        await self.restart()
        times = []
        for each in suspects:
            await self._play(each.case)
            times.append(trio.current_time())
            assert self.harness.target
            await self.harness.target.wait(gap)
            if self.harness.target.exit:
                break
        if not await self.judge(self._patience, grace):
            return None
        return [self.failed_at - time for time in times]

    @property
    def failed_at(self) -> float:
        """When the target died; if it only hangs, now."""
        return (self.harness.target and self.harness.target.ended_at) or trio.current_time()

    async def restart(self) -> None:
        self._cut_short(self.history)
        self.history = []
        if not self._is_fresh:
            await self.harness.restart()
            self._is_fresh = True

    def opens(self, items: Sequence[Item]) -> bool:
        """Whether `items` begin with the recording's own opening exchange."""
        ours, theirs = (
            [item.data for item in opening if isinstance(item, Message) and item.sender == "client"]
            for opening in (self.material.opening, opening_of(items))
        )
        return ours == theirs and bool(opening_of(items))

    def baseline(self, delay: float) -> Baseline:
        return replace(self._habits.baseline, grace=round(2 * delay, 1))

    async def _play(self, case: Case) -> bool:
        """Whether the part that keeps to the recording went unanswered."""
        scripter, play = self._scripter, self.harness.play
        self.answers, self._latest_answers, self._is_fresh = set(), {}, False
        with scripter.witnessing():
            outcome = await play(scripter.script(case), self._pace, watch=self._hear)
        self._conversation = scripter.seen
        self._was_delivered = bool(outcome.connected)
        return bool(outcome.missing or outcome.refusal)

    def _hear(self, items: Sequence[Item]) -> None:
        latest = self._latest_answers
        for item in items:
            if item.sender != self.harness.side and not isinstance(item, Event):
                number = item.connection.id
                for part in item.parts or (item,):
                    self.answers.add((latest.get(number, ""), part.name))
                    latest[number] = part.name
