"""A protocol that is made of ordinary Construct structs."""

import copy
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from loguru import logger

from ...errors import DecodeError, FramingError
from ...fields.paths import Fields, format_path
from ...fields.shapes import Shape, Sized
from ..base import Undecodable
from ..framing import Framing
from ..interpreter.grammar import StructGrammar
from ..interpreter.leaves import Computed
from ..interpreter.parsed import Parsed
from ..interpreter.reader import outermost_context
from ..message_type import SIDES, MessageType, Side
from ..protocol import Codec, Protocol
from .codec import StatefulCodec, StructCodec
from .framings import Datagram, members_of
from .naming import UNKNOWN, Kind, Vocabulary

if TYPE_CHECKING:
    from ...pipeline.connection import Connection

State = dict[str, Any]
Tracker = TypeVar("Tracker", bound=Callable[[State, Fields], None])


class StructType(MessageType):
    grammar: StructGrammar
    may_hold_more: Callable[[bytes], bool] | None = None
    """Tells bytes whose end was not found, in which another message may hold a secret."""

    def summarize(self, fields: Fields) -> str:
        """Without the tag, lengths and checksums, and with a header that held them at the end."""
        quiet = self._quiet
        body = {key: fields[key] for key in fields if key not in quiet}
        for key, inner in self._quiet_in_headers.items():
            if isinstance(header := body.get(key), dict):
                del body[key]
                if rest := {name: header[name] for name in header if name not in inner}:
                    body[key] = rest
        return super().summarize(body)

    def may_hold_secret(self, data: bytes) -> bool:
        return self._holds_secret or bool(self.may_hold_more and self.may_hold_more(data))

    def conceal_bytes(self, data: bytes) -> bytes:
        """An unknown type's number is left, or nobody could add it to the grammar."""
        blank = bytearray(super().conceal_bytes(data))
        try:
            self.grammar.decode(data)
        except DecodeError as error:
            for path, start, end in self.grammar.spans(data) if self.name == UNKNOWN else ():
                if format_path(path) == error.field and start == error.offset:
                    blank[start:end] = data[start:end]
        return bytes(blank)

    def bound_to(self, state: State) -> "StructType":
        twin = copy.copy(self)
        twin.grammar = copy.copy(self.grammar)
        twin.grammar.bind(state)
        return twin

    @cached_property
    def _quiet(self) -> set[str]:
        return self._quiet_in(self.shape)

    @cached_property
    def _quiet_in_headers(self) -> dict[str, set[str]]:
        fields = getattr(self.shape, "fields", {})
        return {key: quiet for key in fields if (quiet := self._quiet_in(fields[key]))}

    def _quiet_in(self, shape: Shape) -> set[str]:
        members = members_of(self.grammar.root)
        computed = {member.name for member in members if isinstance(member.node, Computed)}
        fields = getattr(shape, "fields", {})
        return {name for name in fields if fields[name].derived and name not in computed}


class _Adrift(MessageType):
    """Bytes after a message whose end was not found."""

    def __init__(self, has_secrets: bool) -> None:
        super().__init__(UNKNOWN, Undecodable("follows a message of unknown length"))
        self.has_secrets = has_secrets
        self._has_warned = False

    def warn_once(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "the grammar cannot tell where a message ends, so the rest from its sender is "
                "passed on unread; add that message to the grammar, or give it a framing"
            )

    def may_hold_secret(self, data: bytes) -> bool:
        return self.has_secrets


class StructProtocol(Protocol):
    def __init__(
        self,
        vocabularies: dict[Side, Vocabulary],
        variables: Mapping[str, Any],
        state: State,
        name: str = "",
    ) -> None:
        self.name = name or variables.get("__name__", "grammar").rpartition(".")[2]
        self.doc = (variables.get("__doc__") or "").strip().partition("\n")[0]
        self.vocabularies = vocabularies
        self.state = state
        self.context = outermost_context(state, parsing=True)
        self.trackers: dict[str, list[Callable[[State, Fields], None]]] = {}
        if any(isinstance(each.framing, Datagram) for each in vocabularies.values()):
            self.transport = "datagram"
        elif any(each.is_open_ended for each in vocabularies.values()):
            self.unframed = (
                "the grammar reads to the end of the bytes, so it cannot tell where a message "
                "ends in a stream; use a udp:// address, or give it a framing, as in: "
                "protocol = define(..., framing=LengthPrefix(Int16ub))"
            )
        self.known: dict[Side, dict[Any, StructType]] = {}
        self.unknown: dict[Side, StructType] = {}
        self._make_types()

    def after(self, message: str) -> Callable[[Tracker], Tracker]:
        """Mark a function `(state, fields)` that updates a connection's state after a message.

        The grammar reads the state as `this._params.NAME`, from the next message on.
        """
        self.type_named(message, "client")

        def mark(function: Tracker) -> Tracker:
            self.trackers.setdefault(message, []).append(function)
            return function

        return mark

    def codec(self, connection: "Connection") -> Codec:
        return (StatefulCodec if self.trackers else StructCodec)(connection, self)

    def framing(
        self, sender: Side, context: Callable[[], Any], go_adrift: Callable[[], None] | None = None
    ) -> Framing:
        vocabulary = self.vocabularies[sender]
        if isinstance(vocabulary.framing, Framing):
            return vocabulary.framing
        go_adrift = None if vocabulary.has_magic else go_adrift
        return Parsed(vocabulary.outline, vocabulary.length, context, go_adrift)

    def identify(self, data: bytes, sender: Side, context: Any) -> StructType:
        key = self.vocabularies[sender].identify(data, context)
        return self.known[sender].get(key) or self.unknown[sender]

    def _make_types(self) -> None:
        is_shared = self.vocabularies["client"] is self.vocabularies["server"]
        for side, vocabulary in self.vocabularies.items():
            if is_shared and self.known:
                self.known[side], self.unknown[side] = self.known["client"], self.unknown["client"]
                continue
            sender = None if is_shared else side
            kinds = vocabulary.kinds.items()
            self.known[side] = {key: self._type(kind, sender) for key, kind in kinds}
            self.unknown[side] = self._type(vocabulary.unknown, sender)
        types = [each for known in self.known.values() for each in known.values()]
        types += [self.unknown[side] for side in SIDES if self.vocabularies[side].has_default]
        self.types = list(dict.fromkeys(types))
        self.adrift = _Adrift(any(each.shape.holds_secret() for each in types))
        if self.adrift.has_secrets:
            for side in SIDES:
                self._guard_secrets(side)

    def _type(self, kind: Kind, sender: Side | None) -> StructType:
        return StructType(
            kind.name, StructGrammar(kind.root, self.state), sender=sender, doc=kind.doc
        )

    def _guard_secrets(self, side: Side) -> None:
        unknown, vocabulary = self.unknown[side], self.vocabularies[side]
        unknown.may_hold_more = lambda data: True
        if vocabulary.framing is None and vocabulary.unknown.root.children()[0].is_open_ended:
            for shape in unknown.shape.children():  # they take in the messages that follow
                shape.secret |= isinstance(shape, Sized)
        framing = self.framing(side, lambda: self.context)
        if isinstance(framing, Parsed):

            def is_ragged(data: bytes) -> bool:
                try:
                    return framing.size_at(data, 0, 0) != len(data)
                except FramingError:
                    return True

            for each in self.known[side].values():
                each.may_hold_more = is_ragged
