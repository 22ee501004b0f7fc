"""Playing cases against the target, and seeing what became of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import trio

from ...pipeline.message import Item, Message
from ...replay import Harness, Pace, Verdict, as_health_check
from ...replay.faults import Stack
from ...replay.judge import judge_client, judge_server
from ...system import usage
from ..coverage import CoverageProbe, Reach, Trace, trace_of
from ..generate.case import Case, Step, changed_places
from ..generate.seed import Seed
from .answers import gist_of, without_echo
from .dry_run import TargetProfile
from .fatal_edges import FatalEdges
from .script import CasePlugin

MOST_HISTORY = 20_000
"""Cases that one run of the target gets: all that a failure may have to be sought among."""
_MOST_MESSAGES = 150_000
"""In those cases together."""
_MOST_ANSWERS = 512
_MOST_GISTS = 4096
_LEAVING_SECONDS = 0.1
_LOOP_SECONDS = 0.005
"""Of the target's CPU time."""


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
        probe: CoverageProbe,
        reach: Reach,
        cut_short: Callable[[Sequence[Played]], None],
    ) -> None:
        """`cut_short` is told what a target had been sent when it was stopped."""
        self.harness, self.seed, self.profile = harness, seed, profile
        self.against_client = harness.side == "server"
        self.history: list[Played] = []
        self.load = Load()
        self.latest: Case = ()
        self.answers: list[Message] = []
        """The first few hundred that the latest case drew."""
        self.trace: Trace = 0
        """The edges that it reached."""
        self.counts = b""
        """Exactly how often it passed each."""
        self.was_stuck = False
        """Whether it ran into a time-out."""
        self.fatal_edges = FatalEdges(reach)
        self.silences = 0
        """How many cases in a row have drawn none."""
        self.delivered = Played(tuple(seed.steps), 0, 0), list(seed.recordings[0].items)
        """The latest case that reached the target, and its conversation as far as it was kept."""
        self._plugin, self._cut_short = plugin, cut_short
        self._patience = (0.5 if self.against_client else 0.15) + 4 * profile.latency
        self._pace = Pace(
            speed=None,
            timeout=(0.5 if self.against_client else 0.05) + 4 * profile.latency,
            spacing=0,
            linger=self._linger(),
            stay=profile.latency if profile.drops_data_at_hang_up else 0,
        )
        self._probe, self._trace_before = probe, 0
        self._recorded = {step.connection for each in seed.recordings for step in each.steps}
        self._gists: dict[bytes, str] = {}
        # UDP has no hang-up to wait for. But once a later datagram is answered, the case is done.
        has_sentinel = harness.connector.network.datagrams and not self.against_client
        self._sentinel = as_health_check(seed.opening) if has_sentinel else []
        self._is_fresh, self._was_delivered = True, False
        self._proven: tuple[Case, Failure] | None = None

    async def screen(self, case: Case, number: int) -> Verdict | None:
        """Play `case` on the running target, as cheaply as can be. The verdict may be another's."""
        harness = self.harness
        if len(self.history) >= MOST_HISTORY or self.load.messages >= _MOST_MESSAGES:
            await self.restart(retry=False)  # so rare a restart hides little
        if not self.against_client:
            await harness.start()
        for step in case:
            if step.mutations:
                _ = step.sent  # building may take long, which is no fault of the target
        was_fresh, began = self._is_fresh, trio.current_time()
        is_stale = await self.play(case)
        self.was_stuck = is_stuck = trio.current_time() - began > self._patience
        self.history.append(played := Played(case, number, trio.current_time()))
        if self._was_delivered and (self.answers or was_fresh or not is_stale):
            self.delivered = played, self.conversation
        # A refused login draws no answer. The next case shows whether the server still gives any.
        self.silences = 0 if self.answers else self.silences + 1
        if self.against_client or not harness.target:
            return await self.judge(self._patience if harness.target else Pace.timeout)
        if self._has_served_all:
            await harness.wait_until(harness.has_exited, _LEAVING_SECONDS)
        has_answered = self._sentinel or (self.silences < 2 and self.profile.closes)
        seems_well = has_answered and not (is_stale or is_stuck)
        if seems_well and not (await harness.has_failed_for_good() or await harness.seems_busy()):
            return None
        if is_stuck and self.fatal_edges.knows(loop := await self._loop_at_hand()):
            return Verdict("hang", "kept a core busy", stack=loop)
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
        verdict = await self._judge(timeout, grace)
        if verdict and verdict.kind == "crash" and not verdict.stack:
            # A death may show only when the next case finds nobody there.
            stack = self.fatal_edges.stack_for(self._probe.read() or self._trace_before)
            return replace(verdict, stack=stack)
        if verdict and verdict.kind == "hang":
            return replace(verdict, stack=await self._loop_at_hand())
        return verdict

    async def _loop_at_hand(self) -> Stack:
        """The edges that a busy target goes round. Empty if it rests, or has no coverage."""
        program = self.harness.target and self.harness.target.program
        if not (program and self._probe.source):
            return ()
        self._probe.clear()
        enough = usage.cpu_seconds(program.pid) + _LOOP_SECONDS
        with trio.move_on_after(Pace.timeout):
            while usage.wants_cpu(program.pid):
                if usage.cpu_seconds(program.pid) > enough:
                    return self.fatal_edges.stack_for_loop(self._probe.read())
                await trio.sleep(_LOOP_SECONDS / 2)
        return ()

    async def _judge(self, timeout: float, grace: float) -> Verdict | None:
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
        items, ended = self.conversation, trio.current_time()
        has_shown = self.against_client or harness.has_failed()
        timeout, delay = Pace.timeout if final else self._patience, 0.0
        verdict = await self.judge(timeout)
        if not (verdict or self.against_client):
            if grace:
                await harness.wait_until(harness.has_failed, grace)
            else:  # only until it has done all that the case gave it to do
                await harness.stays_busy(self._patience)
            # A hang may come late too.
            if await harness.has_failed_for_good() or grace > self._patience:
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
        has_failed = await self.harness.has_failed_for_good()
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
            if await self.harness.has_failed_for_good():
                break
        if not await self.judge(self._patience, grace):
            return None
        return [self.failed_at - time for time in times]

    async def play(self, case: Case) -> bool:
        """Whether the part that keeps to the recording went unanswered."""
        self.latest, self.answers, self._is_fresh = case, [], False
        if not self.against_client:
            await self.harness.start()
        self._probe.clear()
        with self._plugin.recording():
            script = self.script(case) + self._sentinel
            outcome = await self.harness.play(script, self._pace_for(case), watch=self._hear)
        self.counts = self._probe.counts()
        self._trace_before, self.trace = self.trace, trace_of(self.counts)
        self._drop_sentinel(outcome.connected > len({step.connection for step in case}))
        self._was_delivered = bool(outcome.connected)
        self.load = Load(self.load.connections + outcome.connected, self.load.messages + len(case))
        return bool(outcome.missing or outcome.refusal)

    def script(self, case: Case) -> list[Item]:
        return self._plugin.script(case, self.seed.recordings[0])

    @property
    def conversation(self) -> list[Item]:
        """Of the latest case, as it went over the wire."""
        return self._plugin.seen

    def gists(self) -> list[str]:
        """What each answer to the latest case says."""
        if len(self._gists) > _MOST_GISTS:
            self._gists.clear()
        gists = []
        for answer in self.answers:
            if (gist := self._gists.get(answer.data[:512])) is None:
                gist = self._gists[answer.data[:512]] = gist_of(answer)
            gists.append(gist)
        sent = [each.data for each in self.conversation if each.sender == self.harness.side]
        sent = [data[:512] for data in sent if data]
        if len(sent) != len(gists):
            distinct = {gist: without_echo(gist, b" ".join(sent[-8:])) for gist in set(gists)}
            return [distinct[gist] for gist in gists]
        return [without_echo(gist, data) for gist, data in zip(gists, sent, strict=True)]

    def answer_to_each(self, gists: list[str]) -> list[tuple[Step, str]]:
        """Empty unless the latest case has drawn one answer for each step, after any greeting."""
        greeting = len(self.seed.recordings[0].answers.get(-1, ()))
        if len(gists) != greeting + len(self.latest):
            return []
        return list(zip(self.latest, gists[greeting:], strict=True))

    def first_unanswered(self, conversation: Sequence[Item]) -> int:
        """Which step that is, if each before it has drawn one answer."""
        answers = (each for each in conversation if each.sender != self.harness.side)
        greeting = len(self.seed.recordings[0].answers.get(-1, ()))
        return sum(isinstance(each, Message) for each in answers) - greeting

    def answers_to_change(self) -> list[str]:
        """What the one changed step of the latest case has drawn, as far as can be told."""
        gists, place = self.gists(), changed_places(self.latest)[0]
        if paired := self.answer_to_each(gists):
            return [paired[place][1]]
        answers = self.seed.recordings[0].answers
        return gists[sum(len(answers.get(n, ())) for n in range(-1, place)) :][:1]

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

    def _pace_for(self, case: Case) -> Pace:
        """A server that takes one client at a time leaves an added one's TLS handshake waiting."""
        to = self.harness.connector.to
        if to and to.secure and any(step.connection not in self._recorded for step in case):
            return replace(self._pace, handshake=self._patience / 2)
        return self._pace

    def _linger(self) -> float:
        if self.harness.connector.network.datagrams and self.seed.opening:
            return self.profile.latency if self.against_client else 0
        return self._patience if self.profile.closes else self.profile.latency

    def _drop_sentinel(self, was_sent: bool) -> None:
        """It is no part of the case, and has the newest connection."""
        seen = self._plugin.seen
        if self._sentinel and was_sent and seen:
            newest = max(item.connection.id for item in seen)
            seen[:] = [item for item in seen if item.connection.id != newest]
            self.answers = [each for each in self.answers if each.connection.id != newest]

    def _hear(self, items: Sequence[Item]) -> None:
        for item in items:
            is_answer = item.sender != self.harness.side and len(self.answers) < _MOST_ANSWERS
            if is_answer and isinstance(item, Message):
                self.answers += item.parts or (item,)
