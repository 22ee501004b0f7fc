"""The protocol that `define` returns."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from ..framing import Delimiter
from ..message_type import SIDES, MessageType, Side
from ..pictures import Picture
from ..protocol import Codec, Protocol
from .codec import DefinedCodec
from .definition import Definition
from .framings import Datagram
from .new_messages import Precedent, may_be_named, new_type

F = TypeVar("F", bound=Callable[..., None])

_UNFRAMED = (
    "the grammar reads to the end of the bytes, so it cannot tell where a message ends in a "
    "stream; use a udp:// or ws:// address, or give it a framing, as in: "
    "protocol = define(..., framing=LengthPrefix(Int16ub))"
)


class DefinedProtocol(Protocol):
    def __init__(
        self,
        definition: Definition,
        *,
        is_websocket: bool,
        from_text: Callable[[str], bytes | None] | None,
        follow: Callable[[Any, Any], Any] | None,
        draw: Callable[[Any, Any], Sequence[Picture]] | None,
    ) -> None:
        self._definition = definition
        self._from_text, self._follow, self._draw = from_text, follow, draw
        vocabularies = [each for side in SIDES for each in definition.vocabularies[side]]
        if is_websocket:
            self.transport = "websocket"
        elif any(isinstance(each.setting.framing, Datagram) for each in vocabularies):
            self.transport = "datagram"
        elif any(each.is_open_ended for each in vocabularies):
            self.unframed = _UNFRAMED

    def after(self, message: str, *, sender: Side | None = None) -> Callable[[F], F]:
        """Mark a function `(state, fields)` that updates a connection's state after a message.

        The grammar reads the state as `this._params.NAME`, from the next message on.
        """
        self.type_named(message, sender or "client")

        def mark(function: F) -> F:
            self._definition.trackers.setdefault(message, []).append((sender, function))
            return function

        return mark

    def switch_after(self, selector: str) -> Callable[[F], F]:
        """Mark a function `(message)` that changes how the stream goes on behind a message.

        It is a handler, the last one, and so sees the message as its receiver will.
        """

        def mark(function: F) -> F:
            self.switches = [*self.switches, (selector, function)]
            return function

        return mark

    def at_start(self, function: F) -> F:
        """Mark a function `(state, connection)` that sets the state before the first message."""
        self._definition.starters.append(function)
        return function

    @cached_property
    def types(self) -> Sequence[MessageType]:  # type: ignore[override]
        definition = self._definition
        found: dict[Any, MessageType] = {}
        for side in SIDES:
            for phase in definition.vocabularies[side]:
                for vocabulary in filter(None, (phase, phase.parts)):
                    framing = vocabulary.setting.framing
                    ending = framing.terminator if isinstance(framing, Delimiter) else b""
                    for entry in vocabulary.entries:
                        if definition.name_paths and may_be_named(entry):
                            return []  # a peer may use any name for any fields
                        key = entry.name, entry.source, frozenset(entry.senders)
                        is_text = self.is_engine_io and getattr(entry.source, "is_text", False)
                        kind = "text" if is_text else "binary"
                        found.setdefault(key, definition.initial.type_for(entry, ending, kind))
        return list(found.values())

    def codec(self, connection: Any) -> Codec:
        return DefinedCodec(connection, self, self._definition)

    def type_named(self, name: str, sender: Side) -> MessageType:
        definition = self._definition
        transport = "websocket" if self.transport == "websocket" else "tcp"
        precedent = Precedent(transport, definition.name_paths)
        type = new_type(name, sender, definition, definition.initial, precedent)
        return type or super().type_named(name, sender)

    def changes_state(self, name: str) -> bool:
        return name in self._definition.trackers

    def from_text(self, text: str) -> bytes | None:
        return self._from_text(text) if self._from_text else None

    def follow(self, scene: Any, message: Any) -> Any:
        return self._follow(scene, message) if self._follow else scene

    def draw(self, scene: Any, message: Any) -> Sequence[Picture]:
        return list(self._draw(scene, message)) if self._draw else ()
