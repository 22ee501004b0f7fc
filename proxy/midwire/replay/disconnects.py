"""Control runs, in which a recording only breaks off. What they cause is no finding."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import trio

from ..pipeline.message import Event, Item, Message
from .faults import TargetFault
from .harness import Harness
from .pace import Pace

_PACE = Pace(speed=None, timeout=0.25, spacing=0, linger=0.05)
_LAST_REPORT_SECONDS = 0.2
_STAY_SECONDS = 0.5


def disconnects(
    harness: Harness, before: Sequence[Item], due: Item, cuts: Iterable[int]
) -> Iterator[list[Item]]:
    """`before`, and then a close or a reset in place of `due`, or after each of `cuts` bytes."""
    connection = due.connection
    transport = harness.connector.transport_for(connection)
    if transport == "udp":
        return
    opened = Event("open", connection, 0)
    start = list(before) or [opened]
    for kind in ("eof", "reset"):
        yield [*start, Event(kind, connection, 0, harness.side)]
    # Over WebSocket, half of a message would go as a whole one.
    if isinstance(due, Message) and transport != "websocket":
        for kept in sorted(cut for cut in set(cuts) if 0 < cut < len(due.data)):
            yield [*start, Event("opaque", connection, 0, harness.side, data=due.data[:kept])]


async def faults_after(harness: Harness, scripts: Iterable[Iterable[Item]]) -> list[TargetFault]:
    """Those that a fresh target has and survives. A death is a finding whatever caused it."""
    faults: list[TargetFault] = []

    async def collect(seconds: float) -> None:
        await harness.wait_until(harness.has_exited, seconds)
        if not await harness.wait_for_report():
            faults.extend(await harness.take_faults())

    await harness.restart()
    for script in scripts:
        outcome = await harness.play(script, _PACE)
        is_leaving = harness.side == "server" or outcome.missing or outcome.refusal
        if is_leaving or harness.has_exited():
            await collect(_LAST_REPORT_SECONDS)
            await harness.restart()
    await collect(_LAST_REPORT_SECONDS)
    await harness.restart()
    return faults


async def faults_of_leaving(harness: Harness, start: Sequence[Item]) -> list[TargetFault]:
    """The control for a capture that may itself hold the bad message, and so is no healthy run.

    It breaks off before the first message or after one byte, as more might be enough for the bug.
    If others follow, it also breaks off after that message, and then only what comes after the
    hang-up is laid to the disconnect.
    """
    own = [
        n
        for n, item in enumerate(start)
        if isinstance(item, Message) and item.sender == harness.side
    ]
    if not own:
        return await faults_after(harness, [start])
    scripts = disconnects(harness, start[: own[0]], start[own[0]], cuts=[1])
    faults = await faults_after(harness, scripts)
    if len(own) > 1 and harness.side == "client" and not harness.connector.network.datagrams:
        await harness.start()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(harness.play, start[: own[1]], replace(_PACE, stay=_STAY_SECONDS))
            await trio.sleep(_STAY_SECONDS - 0.1)
            harness.forget_faults()
        await harness.wait_until(harness.has_exited, _LAST_REPORT_SECONDS)
        faults += await harness.take_faults()
    return faults
