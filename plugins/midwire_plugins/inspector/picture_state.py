"""What the protocol remembers of each connection for its pictures.

A state for every message would outweigh the messages. So one in many is kept, and those between
are found again by following the messages that came after it.
"""

from typing import Any

import msgspec

from midwire import Connection, Message, Side
from midwire.grammar import MessageType

from .memory_size import memory_size

_MOST_UPDATES = 32
_MOST_UPDATE_BYTES = 1 << 14  # which may outlive their entries
_UPDATE_SIZE = 64
_MEASURED_ONE_IN = 13  # measuring takes far longer than following


class StateSnapshot(msgspec.Struct, frozen=True, gc=False):
    state: Any


class StateUpdate(msgspec.Struct, gc=False):
    previous: "StateUpdate | StateSnapshot"
    sender: Side
    type: MessageType
    kind: str
    data: bytes
    time: float


StateChain = StateUpdate | StateSnapshot
INITIAL_STATE = StateSnapshot(None)


def state_at(state_chain: StateChain, connection: Connection) -> Any:
    if isinstance(state_chain, StateSnapshot):
        return state_chain.state
    message = Message(
        connection,
        state_chain.sender,
        state_chain.type,
        state_chain.kind,
        state_chain.data,
        state_chain.time,
    )
    return _follow(state_at(state_chain.previous, connection), message)


def _follow(state: Any, message: Message) -> Any:
    try:
        return message.connection.pipeline.protocol.follow(state, message)
    except Exception:  # fuzzed fields may be anything, and a picture is not worth a failure
        return state


class PictureStates:
    def __init__(self) -> None:
        self._latest: dict[Connection, tuple[Any, StateChain, int, int]] = {}
        self._snapshots = 0
        self._snapshot_size = 0.0

    def advance(self, message: Message) -> tuple[StateChain, int]:
        """The way to the state after `message`, and about how many bytes that adds."""
        before, state_chain, steps, size = self._latest.get(
            message.connection, (None, INITIAL_STATE, 0, 0)
        )
        state = _follow(before, message)
        if state is before:
            return state_chain, 0
        steps, size = steps + 1, size + len(message.data)
        if steps > _MOST_UPDATES or size > _MOST_UPDATE_BYTES or message.dropped or message.hidden:
            state_chain, steps, size, cost = StateSnapshot(state), 0, 0, self._estimate_size(state)
        else:
            way = message.sender, message.type, message.kind, message.data, message.time
            state_chain, cost = StateUpdate(state_chain, *way), _UPDATE_SIZE
        self._latest[message.connection] = state, state_chain, steps, size
        return state_chain, cost

    def pass_over(self, message: Message) -> bool:
        """Follow a message that is not listed, and say whether it changed the state."""
        before = self._latest.get(message.connection, (None,))[0]
        state = _follow(before, message)
        if state is not before:
            self._latest[message.connection] = state, StateSnapshot(state), 0, 0
        return state is not before

    def forget(self, connection: Connection) -> None:
        self._latest.pop(connection, None)

    def _estimate_size(self, state: Any) -> int:
        measured, since = divmod(self._snapshots, _MEASURED_ONE_IN)
        if not since:
            self._snapshot_size += (memory_size(state) - self._snapshot_size) / min(measured + 1, 4)
        self._snapshots += 1
        return int(self._snapshot_size)
