"""Waiting for a server whose port accepts before it is ready, as under Docker.

Only an answer shows that it is ready. But to ask would use up a server that takes one client, or a
login that is good once. So a server is taken to be ready when it listens, until its first
conversation goes unanswered, or is answered far later than the next. From then on, each start of it
is followed by the recording's opening exchange, repeated until that is answered.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import trio

from ..pipeline.message import Item, Message
from ..pipeline.pipeline import Pipeline
from .connector import Connector
from .outcome import Outcome
from .pace import Pace
from .player import Player

_RETRY_SECONDS = 0.005, 0.1
"""The least and the most between two tries."""
_DATAGRAM_SECONDS = 0.2
"""A datagram that came too soon is lost, where a connection would wait its turn."""


async def time_to_answer(
    pipeline: Pipeline,
    connector: Connector,
    opening: Sequence[Item],
    patience: float,
    has_exited: Callable[[], bool],
) -> float | None:
    """Seconds that the try took which was answered; None if none was within `patience`."""
    unseen = without_plugins(pipeline)
    caller = Connector(
        unseen, to=connector.servers, pairing=connector.pairing, open_socket=connector.open_socket
    )
    timeout = _DATAGRAM_SECONDS if connector.network.datagrams else Pace.timeout
    pace = Pace(speed=None, timeout=timeout, spacing=0)
    (pause, longest), live = _RETRY_SECONDS, list[Item]()
    with trio.move_on_after(patience):
        while not has_exited():
            started = trio.current_time()
            player = Player(
                unseen, caller, pace, Outcome(), patience=0, ignore=None, watch=live.extend
            )
            await player.play(opening)
            answers = [each for each in live if is_answer(each)]
            if answers:
                return min(trio.current_time() - started, answers[0].time - live[0].time)
            live.clear()
            await trio.sleep(pause)
            pause = min(2 * pause, longest)
    return None


def without_plugins(pipeline: Pipeline) -> Pipeline:
    """For traffic that no plugin, log or capture is to see."""
    bare = Pipeline(pipeline.protocol, replace(pipeline.options, secret=()))
    bare.loopback_only = pipeline.loopback_only
    return bare


def is_answer(item: Item) -> bool:
    return isinstance(item, Message) and item.sender == "server" and not item.injected
