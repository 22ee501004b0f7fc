"""What has become of the peer: whether it crashed, hangs, or had a fault and lived."""

from collections.abc import Iterable, Sequence

import trio

from ..pipeline.message import Event, Item, Message
from ..render import shortened
from .faults import FaultKind, TargetFault
from .harness import Harness
from .monitor import OUTPUT_BYTES
from .outcome import Outcome
from .pace import Pace
from .verdict import Baseline, Verdict, VerdictKind, describe_exit

_RETRY_SECONDS = 0.02
_EXIT_SECONDS = 0.05
"""How long after its report a target that still answers is given to die."""
_REFUSAL_SECONDS = 0.005
"""How long the system gets to say that a UDP port is closed."""


async def judge_server(
    harness: Harness,
    health_check: Sequence[Item],
    *,
    is_proven: bool,
    timeout: float,
    grace: float = 0.0,
) -> Verdict | None:
    """None if it is well: it answers `health_check` within `timeout`, and lives for `grace` more.

    `is_proven` says that a healthy server answers that twice. A login may be good just once.
    """
    unanswered = await _probe(harness, health_check, timeout)
    for check in harness.other_checks:
        unanswered = unanswered or await _probe(harness, check, timeout)
    deadline = trio.current_time() + (0 if unanswered else grace)
    while await harness.wait_until(harness.has_failed, deadline - trio.current_time()):
        if await harness.has_failed_for_good():
            # A report may be the last act of a dying server, which answers no more.
            await harness.wait_until(harness.has_exited, _EXIT_SECONDS if harness.target else 0)
            if harness.target and (unanswered or await _probe(harness, health_check, timeout)):
                await harness.wait_until(harness.has_exited, Pace.timeout)
            if verdict := _of_failure(harness, await harness.wait_for_report()):
                return verdict
    if unanswered is None or not (is_proven or unanswered.timeouts or unanswered.refusal):
        return await _of_busy_core(harness, timeout)
    if not unanswered.refusal:
        return _of_silence(harness, timeout)
    kind: VerdictKind = "hang" if harness.target else "crash"
    return Verdict(kind, "takes no more connections", output=harness.output())


async def is_answered(harness: Harness, health_check: Sequence[Item], timeout: float) -> bool:
    return not (await _probe(harness, health_check, timeout) or harness.has_exited())


async def judge_other_servers(
    harness: Harness, health_checks: Iterable[Sequence[Item]], timeout: float
) -> Verdict | None:
    """One may ignore a client whose ticket is old, so a fresh target has to answer twice."""
    for check in health_checks:
        if (unanswered := await _probe(harness, check, timeout)) and unanswered.timeouts:
            verdict = _of_silence(harness, timeout)
            await harness.restart()
            if all([await is_answered(harness, check, timeout) for _ in range(2)]):
                return verdict
    return None


async def judge_client(harness: Harness, baseline: Baseline, timeout: float) -> Verdict | None:
    """None if it is well: it leaves within `timeout` as `baseline` says."""
    if harness.target:
        await harness.wait_until(harness.has_exited, timeout)
    if await harness.has_failed_for_good() and harness.target:
        await harness.wait_until(harness.has_exited, _EXIT_SECONDS)
    status = await harness.wait_for_report()
    if harness.monitor.faults or (status is not None and status < 0):
        return _of_failure(harness, status)
    if status is not None:
        return None if status in baseline.statuses else _of_failure(harness, status)
    if not baseline.leaves:
        return await _of_busy_core(harness, Pace.timeout)
    cause = f"was still running {timeout:g} s after its connection closed"
    return Verdict("hang", cause, output=harness.output())


def of_faults(harness: Harness, faults: Iterable[TargetFault]) -> Verdict | None:
    """The verdict on a target that has outlived these faults."""
    counted = tuple(filter(harness.monitor.counts, faults))
    if not counted:
        return None
    fault = min(counted, key=lambda each: each.kind.value)
    output = harness.safe(fault.text)[:OUTPUT_BYTES] if fault.text else harness.output()
    if fault.kind is FaultKind.ASSERTION:
        cause = "broke an invariant: " + shortened(" ".join(harness.safe(fault.title).split()), 200)
        return Verdict("invariant", cause, None, output, fault.stack, counted)
    if fault.kind in (FaultKind.REPORT, FaultKind.MATCH):
        return Verdict(
            "error", harness.safe(f"logged {fault.name}"), None, output, fault.stack, counted
        )
    dead = next((each for each in counted if each.signal), fault)
    status = -dead.signal if dead.signal else None
    return Verdict("crash", f"lost a worker to {dead.name}", status, output, fault.stack, counted)


def still_standing(harness: Harness, verdict: Verdict) -> Verdict | None:
    """`verdict`, now that more faults are known to be usual."""
    if all(map(harness.monitor.counts, verdict.faults)):
        return verdict
    return of_faults(harness, verdict.faults)


async def calibrate_client(
    harness: Harness, scripts: Iterable[Iterable[Item]], pace: Pace | None, timeout: float
) -> tuple[Baseline, list[TargetFault]]:
    """How a client ends after a plain disconnect and after each of `scripts`, and its faults."""
    connection = harness.pipeline.new_connection(id=1)
    kinds = ["response", "eof"] if harness.connector.network.transport == "websocket" else ["eof"]
    disconnect = [Event(kind, connection, 0, "server") for kind in kinds]
    statuses, faults = [], []
    for script in (disconnect, *scripts):
        await harness.play(script, pace)
        await harness.wait_until(harness.has_exited, timeout)
        statuses.append(harness.exit_status())
        faults += await harness.take_faults()
    exits = frozenset(status for status in statuses if status is not None)
    return Baseline(exits, leaves=statuses[-1] is not None), faults


async def _of_busy_core(harness: Harness, seconds: float) -> Verdict | None:
    if not await harness.stays_busy(seconds):
        return None
    cause = f"kept a core busy for {seconds:g} s after its connections had closed"
    return Verdict("hang", cause, output=harness.output())


def _of_silence(harness: Harness, timeout: float) -> Verdict:
    cause = f"did not answer the opening exchange within {timeout:g} s"
    return Verdict("hang", cause, output=harness.output())


def _of_failure(harness: Harness, status: int | None) -> Verdict | None:
    if harness.target and harness.target.is_overgrown:
        limit = (harness.target.settings.max_memory or 0) / 2**20
        return Verdict("memory", f"grew past {limit:,.0f} MiB", output=harness.output())
    monitor = harness.monitor
    if status is None or (status == 0 and monitor.faults):
        return of_faults(harness, monitor.faults)
    cause = describe_exit(status)
    if status > 0 and harness.side == "server" and monitor.faults:
        cause += " after an error report"
    return Verdict("crash", cause, status, harness.output(), monitor.final_stack if status else ())


async def _probe(harness: Harness, health_check: Sequence[Item], timeout: float) -> Outcome | None:
    """The last try at `health_check`, if none succeeds. A busy server may turn some away."""
    deadline = trio.current_time() + timeout
    has_answer = any(item.sender == "server" for item in health_check)
    if health_check and harness.connector.transport_for(health_check[0].connection) == "udp":
        linger = 0 if has_answer else _REFUSAL_SECONDS
    else:
        linger = min(timeout, Pace.linger)
    pace = Pace(speed=None, timeout=timeout, spacing=0, linger=linger)
    while health_check and not harness.has_exited():
        live: list[Item] = []
        outcome = await harness.play(health_check, pace, watch=live.extend)
        senders = [item.sender for item in live if isinstance(item, Message)]
        # Any answer will do, even a refusal.
        if senders[-1:] == ["server"] or not (has_answer or outcome.refusal):
            break
        if trio.current_time() >= deadline:
            return outcome
        await harness.wait_until(harness.has_exited, _RETRY_SECONDS)
    return None
