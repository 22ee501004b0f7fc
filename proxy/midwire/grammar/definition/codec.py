"""One connection's view of a defined protocol: its state, and how its peers write."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ...address import Address
from ...errors import DecodeError
from ...fields.paths import FieldPath, Fields, value_at
from ..framing import Delimiter, Framing
from ..http_bodies import BodyFormat
from ..http_head import HttpHead
from ..message_type import OTHER_SIDE, MessageType, Side
from ..protocol import Codec, Protocol
from ..references import Glossary
from .backrefs import Backreferences, FramingWithDefinitions
from .definition import Definition
from .new_messages import Precedent, may_be_named, new_type
from .snapshot import Snapshot, sign_of_definitions
from .tables import is_name
from .types import BatchType, DefinedType
from .vocabulary import UNKNOWN, State, Vocabulary, undecodable

LONGEST_NAME = 64

_PROGRESS = "midwire.grammar"
_OUT_OF_STEP = undecodable(UNKNOWN, "follows a message of unknown length")


class _Progress:
    """How far a conversation has come. It is kept on the connection, and so outlives a reload."""

    def __init__(self, snapshot: Snapshot, state: State) -> None:
        self.snapshot, self.state = snapshot, state
        self.out_of_step: set[Side] = set()
        """The senders in whose stream the end of a message was not found."""
        self.directions: dict[Side, Backreferences] = {}
        """Of the senders whose messages refer to earlier ones."""


class DefinedCodec(Codec):
    def __init__(self, connection: Any, protocol: Protocol, definition: Definition) -> None:
        super().__init__(connection)
        self._protocol, self._definition = protocol, definition
        self._name_paths = _name_paths(definition, connection.pipeline.options.name_key)
        self._precedent = Precedent(connection.transport, self._name_paths)
        state = copy.deepcopy(definition.initial.state) if definition.initial.state else {}
        progress = connection.state.get(_PROGRESS)
        self._is_started = progress is not None or not definition.starters
        if progress is None:
            progress = connection.state[_PROGRESS] = _Progress(definition.initial, state)
        self._progress: _Progress = progress
        if progress.state is not state:
            self._change_state(state | progress.state)
        self._mender = definition.mender(connection) if definition.mender else None
        self.mends = self._mender is not None or bool(progress.directions)

    def framing(self, sender: Side) -> Framing:
        progress, definition = self._progress, self._definition
        progress.out_of_step.discard(sender)

        def lose_step() -> None:
            progress.out_of_step.add(sender)
            definition.warn_of_lost_step()

        def framing_of(vocabulary: Vocabulary) -> Framing:
            framing = vocabulary.framing(lambda: progress.snapshot.context, lose_step)
            if isinstance(framing, Delimiter) or isinstance(vocabulary.setting.framing, Framing):
                return framing
            if any(map(sign_of_definitions, vocabulary.entries)):
                return FramingWithDefinitions(framing)
            return framing

        vocabulary = progress.snapshot.vocabularies[sender]
        if len(definition.vocabularies[sender]) == 1:
            return framing_of(vocabulary)
        if isinstance(vocabulary.setting.framing, Framing):
            return framing_of(vocabulary)
        return _PhaseFraming(lambda: progress.snapshot.vocabularies[sender], framing_of)

    def identify(
        self, data: bytes, sender: Side, kind: str, is_part: bool = False
    ) -> tuple[MessageType, Fields | None]:
        if not self._is_started:
            self._start()
        progress = self._progress
        snapshot, is_text = progress.snapshot, kind == "text" and not is_part
        vocabulary = snapshot.vocabularies[sender]
        if is_part:
            vocabulary = vocabulary.parts or vocabulary
        elif sender in progress.out_of_step:
            return snapshot.type_for(_OUT_OF_STEP), None
        frame_kind = "text" if is_text else "binary"
        needs_glossary = sender in progress.directions
        if not needs_glossary:  # this side has defined nothing so far, but this message may
            type, fields = snapshot.identify(vocabulary, data, frame_kind, progress.state)
            needs_glossary = type.may_define is not None and type.may_define(data)
        if needs_glossary:
            type, fields = self._identify_with_glossary(vocabulary, data, sender, frame_kind)
        elif self._name_paths:
            fields = _decoded(type, data) if fields is None else fields
            type = self._named_by_field(type, fields, sender) if fields is not None else type
        if kind == "partial":
            return type, None
        if type.name in self._definition.trackers:
            fields = _decoded(type, data) if fields is None else fields
            if fields is not None:
                self._track(type.name, fields, sender)
        if not is_part:
            self._precedent.latest[sender] = type
            if is_text:
                self._precedent.has_had_text_frame = True
            if vocabulary.parts and isinstance(type, BatchType):
                self._precedent.latest_batch[sender] = type, data
        return type, fields

    def type_named(self, name: str, sender: Side) -> MessageType:
        if not self._is_started:
            self._start()
        now = self._progress.snapshot
        type = new_type(name, sender, self._definition, now, self._precedent)
        if type is None:
            return self._protocol.type_named(name, sender)
        # A sender that has said nothing yet will most likely write as its peer does.
        model = sender if sender in self._precedent.latest else OTHER_SIDE[sender]
        if model not in self._progress.directions:
            return type
        self._progress.directions.setdefault(sender, Backreferences())
        return self._progress.directions[model].bind(type)

    def disown(self, message: Any) -> None:
        if direction := self._progress.directions.get(message.sender):
            for each in reversed(message.parts or [message]):
                direction.unlearn(each)

    def mend(self, message: Any) -> None:
        if mender := self._mender:
            mender.mend(message)
        if direction := self._progress.directions.get(message.sender):
            message.commit_edits(self._protocol.name)
            direction.mend(message)

    def carried(self, message: Any) -> Iterable[Any]:
        return self._mender.carried(message) if self._mender else ()

    def claim_body(self, request: HttpHead, head: HttpHead) -> BodyFormat | None:
        return self._mender.claim_body(request, head) if self._mender else None

    def name_body(self, fields: Fields) -> str | None:
        for path in () if self._protocol.types else self._name_paths:
            if _is_label(label := value_at(fields, path)):
                return str(label)
        return None

    def route(self, target: str) -> Address | None:
        return self._mender.route(target) if self._mender else None

    def _identify_with_glossary(
        self, vocabulary: Vocabulary, data: bytes, sender: Side, kind: str
    ) -> tuple[DefinedType, Fields | None]:
        progress = self._progress
        references = progress.directions.get(sender)
        with Glossary(references.said if references else {}) as glossary:
            type, fields = progress.snapshot.identify(vocabulary, data, kind, progress.state)
            fields = _decoded(type, data) if fields is None else fields
        if self._name_paths and fields is not None:
            type = self._named_by_field(type, fields, sender)
        if references or glossary.is_needed:
            references = progress.directions[sender] = references or Backreferences()
            type, self.mends = references.bind(type), True
            references.learn(data, glossary)
        return type, fields

    def _named_by_field(self, unnamed: DefinedType, fields: Fields, sender: Side) -> DefinedType:
        entry, ending, kind, _, _ = unnamed.style
        styles = self._precedent.latest_named
        for path in self._name_paths:
            if path[0] not in fields:
                continue
            label = fields[path[0]] if len(path) == 1 else value_at(fields, path)
            if _is_label(label):
                type = self._progress.snapshot.type_for(entry, ending, kind, path, label)
                styles[sender] = type.style
                return type
        if may_be_named(entry) and not styles.get(sender, unnamed.style).name_path:
            styles[sender] = unnamed.style
        return unnamed

    def _start(self) -> None:
        """Not before the first message, as the connection's addresses are known only then."""
        self._is_started = True
        for start in self._definition.starters:
            start(self._progress.state, self.connection)
        self._change_state(self._progress.state)

    def _track(self, name: str, fields: Fields, sender: Side) -> None:
        state = copy.deepcopy(self._progress.state)  # a tracker that raises changes nothing
        for only_from, track in self._definition.trackers[name]:
            if only_from in (None, sender):
                track(state, fields)
        if state != self._progress.state:
            self._change_state(state)

    def _change_state(self, state: State) -> None:
        self._progress.snapshot = self._definition.snapshot(state)
        self._progress.state = state


class _PhaseFraming(Framing):
    """Cuts each message as the phase that it arrives in says."""

    def __init__(
        self, vocabulary: Callable[[], Vocabulary], framing_of: Callable[[Vocabulary], Framing]
    ) -> None:
        self._vocabulary, self._framing_of = vocabulary, framing_of
        self._phase = vocabulary()
        self._framing = framing_of(self._phase)

    def measure(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        phase = self._vocabulary()
        if phase is not self._phase:
            self._phase, self._framing, searched = phase, self._framing_of(phase), 0
        return self._framing.measure(buffer, start, searched)

    def awaited(self, lacking: int) -> str:
        return self._framing.awaited(lacking)


def _name_paths(definition: Definition, name_key: str | None) -> Sequence[FieldPath]:
    """`--name-key` replaces the grammar's own choice. A dot may lead inside, or be in a key."""
    if not definition.name_paths or name_key is None:
        return definition.name_paths
    return list(dict.fromkeys([tuple(name_key.split(".")), (name_key,)]))


def _decoded(type: DefinedType, data: bytes) -> Fields | None:
    try:
        return type.grammar.decode(data)
    except DecodeError:
        return None


def _is_label(value: Any) -> bool:
    return is_name(value, LONGEST_NAME) or (type(value) is int and abs(value) < 1 << 64)
