"""One connection's view of a struct protocol, with the state that its grammar keeps."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...errors import DecodeError
from ..framing import Framing
from ..interpreter.reader import outermost_context
from ..message_type import SIDES, MessageType, Side
from ..protocol import Codec

if TYPE_CHECKING:
    from ...pipeline.connection import Connection
    from .protocol import StructProtocol, StructType

_STATE = "midwire.grammar.state"
_ADRIFT = {side: f"midwire.grammar.{side}_is_adrift" for side in SIDES}


class StructCodec(Codec):
    def __init__(self, connection: "Connection", protocol: "StructProtocol") -> None:
        super().__init__(connection)
        self._protocol = protocol
        self._state = connection.state

    def framing(self, sender: Side) -> Framing:
        return self._framing(sender, lambda: self._protocol.context)

    def identify(self, data: bytes, sender: Side, kind: str) -> MessageType:
        if _ADRIFT[sender] in self._state:
            return self._protocol.adrift
        return self._protocol.identify(data, sender, self._protocol.context)

    def _framing(self, sender: Side, context: Callable[[], Any]) -> Framing:
        """That a stream is adrift is kept on the connection, as its framing outlives a reload."""
        state, key, adrift = self._state, _ADRIFT[sender], self._protocol.adrift

        def go_adrift() -> None:
            state[key] = True
            adrift.warn_once()

        state.pop(key, None)
        return self._protocol.framing(sender, context, go_adrift)


class _Moment:
    """The state between two changes. Decoding is lazy, so each message keeps the one it met."""

    def __init__(self, protocol: "StructProtocol", state: dict[str, Any]) -> None:
        self.protocol, self.state = protocol, state
        self.context = outermost_context(state, parsing=True)
        self._types: dict[StructType, StructType] = {}

    def bound(self, type: "StructType") -> "StructType":
        if type not in self._types:
            self._types[type] = type.bound_to(self.state)
        return self._types[type]

    def meet(self, data: bytes, sender: Side) -> "tuple[StructType, _Moment]":
        """The type of a message, and the moment after it."""
        type = self.bound(self.protocol.identify(data, sender, self.context))
        if trackers := self.protocol.trackers.get(type.name):
            try:
                fields, state = type.grammar.decode(data), copy.deepcopy(self.state)
            except DecodeError:
                return type, self
            for track in trackers:
                track(state, fields)
            if state != self.state:
                return type, _Moment(self.protocol, state)
        return type, self


class StatefulCodec(StructCodec):
    """The state is kept on the connection, where it outlives a reload of the grammar."""

    def __init__(self, connection: "Connection", protocol: "StructProtocol") -> None:
        super().__init__(connection, protocol)
        earlier = connection.state.get(_STATE)
        state = protocol.state | (earlier[0].state if earlier else {})
        connection.state[_STATE] = _Moment(protocol, state), 0

    def framing(self, sender: Side) -> Framing:
        return _Foreseeing(self, sender)

    def identify(self, data: bytes, sender: Side, kind: str) -> MessageType:
        if _ADRIFT[sender] in self._state:
            return self._protocol.adrift
        moment, turn = self.connection.state[_STATE]
        assert isinstance(moment, _Moment)
        type, moment = moment.meet(data, sender)
        self.connection.state[_STATE] = moment, turn + 1
        return type

    def type_named(self, name: str, sender: Side) -> MessageType:
        bound: MessageType = self.connection.state[_STATE][0].bound(
            super().type_named(name, sender)
        )
        return bound


class _Foreseeing(Framing):
    """All that one read holds is cut before any of it is named, so this follows the state too."""

    def __init__(self, codec: StatefulCodec, sender: Side) -> None:
        self._states, self._sender = codec._state, sender
        self._known = self._states[_STATE]
        self._moment: _Moment = self._known[0]
        self._framing = codec._framing(sender, lambda: self._moment.context)
        self._is_parsed = codec._protocol.vocabularies[sender].framing is None

    def measure(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        if self._states[_STATE] is not self._known:
            self._known = self._states[_STATE]
            self._moment = self._known[0]
        size = self._framing.measure(buffer, start, searched)
        if self._is_parsed and start + size < len(buffer):
            self._moment = self._moment.meet(bytes(buffer[start : start + size]), self._sender)[1]
        return size
