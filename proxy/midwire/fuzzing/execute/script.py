"""Turning a case into items for the player, and mutating them after the user's own edits."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ...grammar import OTHER_SIDE, Codec, MessageType, Side
from ...pipeline.connection import Connection
from ...pipeline.message import Event, Item, Message
from ...pipeline.pipeline import Pipeline
from ...pipeline.plugin import Handler, Plugin
from ...selectors.matching import Selector
from ..generate.case import Case, Step, unchanged_steps
from ..generate.http_calls import HttpCall
from ..generate.recording import Recording, alone
from ..mutate.mutation import CREDIT, mutate

_FIRST_CALL = 500_000
"""The number of the first connection that carries one HTTP request."""


class _StepBytes(bytes):
    """A step's bytes. The live message that is made of them still knows its step."""

    step: Step | None
    """None for a recorded message that this case leaves out."""


class CasePlugin(Plugin):
    name = CREDIT
    order = 70

    def __init__(self, side: Side) -> None:
        self.seen: list[Item] = []
        self._is_recording = self._renumbers = False
        self._side = side
        self._recordings: dict[Item, Recording] = {}
        """By the item of each of their steps."""
        self._calls_around: dict[MessageType, HttpCall] = {}
        self._added: dict[tuple[int, Connection], Connection] = {}
        self._connections: dict[int, Connection] = {}

    def add(self, recording: Recording) -> None:
        """Cases may be made of it from now on."""
        for step in recording.steps:
            self._recordings[step.item] = recording
            self._connections.setdefault(step.connection, step.item.connection)
        self._calls_around |= recording.calls.around
        self._renumbers = type(recording.steps[0].item.connection.codec).mend is not Codec.mend

    def start(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def handlers(self) -> list[Handler]:
        own = Selector(f"{self._side}:*", self._pipeline.protocol)
        return [Handler(own, self._edit, self.name)]

    def observe(self, items: Sequence[Item]) -> None:
        if self._is_recording:
            self.seen += items

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Keep the live conversation in a new `seen`."""
        self._pipeline.flush()
        self.seen, self._is_recording = [], True
        try:
            yield
        finally:
            self._pipeline.flush()
            self._is_recording = False

    def script(self, case: Case, recording: Recording) -> list[Item]:
        """Answers are waited for only as long as the case keeps to its recording.

        That is `recording`, unless the case has a step of another in its place.
        """
        in_place = (self._recordings[step.item] for step in case if step.position is not None)
        recording = next(in_place, recording)
        items = list(recording.answers.get(-1, ()))
        opened: set[int] = set()
        kept, due = min(unchanged_steps(case), recording.awaited), 0
        for index, step in enumerate(case):
            for call in recording.calls.before(step.position):
                items += self._call(call, _FIRST_CALL + len(items))
            if isinstance(step.item, Message) and step.item.type in self._calls_around:
                call = self._calls_around[step.item.type]
                items += self._call(call, _FIRST_CALL + len(items), step, is_awaited=index < kept)
                items += recording.answers.get(index, ()) if index < kept else ()
                continue
            opened.add(step.connection)
            if self._renumbers and step.position is not None:
                # A codec closes the gap in its numbering only for a message that it sees dropped.
                skipped = recording.steps[due : step.position]
                items += [
                    self._message(each.item, each.connection, None)
                    for each in skipped
                    if isinstance(each.item, Message) and each.connection in opened
                    if each.item.kind != "content"
                ]
                due = max(due, step.position + 1)
            items += self._said(step, is_last=index == len(case) - 1)
            if index < kept:
                items += recording.answers.get(index, ())
            elif _leads_to_tls(step, case[index + 1 : index + 2]):
                items += recording.answers.get(step.position or 0, ())  # the go-ahead
        return list(_with_handshakes(items, recording.requests)) if recording.requests else items

    def _call(
        self, call: HttpCall, number: int, step: Step | None = None, *, is_awaited: bool = True
    ) -> list[Item]:
        """With a `step`, that is its body. Unless the answer `is_awaited`, any will do."""
        recorded = [call.request, *call.body, *(call.answer if is_awaited else call.answer[:1])]
        items = [copy.copy(item) for item in recorded]
        connection = self._connection(number, call.request)
        for item in items:
            item.connection, item.time = connection, 0
        if step and isinstance(step.item, Message):
            items.insert(1, self._message(step.item, number, step))
        return [*items, Event("close", connection, 0)]

    def _said(self, step: Step, *, is_last: bool) -> list[Item]:
        item = step.item
        if isinstance(item, Message):
            return [self._message(item, step.connection, step)]
        event = self._event(item, step)
        if item.kind == "eof" and step.position is None and item.sender and not is_last:
            return [event, Event("eof", event.connection, 0, OTHER_SIDE[item.sender])]
        return [event]

    def _message(self, like: Message, number: int, step: Step | None) -> Message:
        if like.type.is_batch and step:  # no handler is given a batch
            mutate(like := alone(like, like.data), step.mutations)
        tagged = _StepBytes(like.data)
        tagged.step = step
        return Message(self._connection(number, like), like.sender, like.type, like.kind, tagged, 0)

    def _event(self, like: Item, step: Step) -> Event:
        connection = self._connection(step.connection, like)
        text = like.text if isinstance(like, Event) else ""
        return Event(like.kind, connection, 0, like.sender, text, like.data)

    def _connection(self, number: int, like: Item) -> Connection:
        """One that the recording lacks goes to the server that `like` went to."""
        if number in self._connections:
            return self._connections[number]
        model = like.connection
        if (number, model) not in self._added:
            added = self._pipeline.new_connection(None, model.server, number, model.transport)
            added.route, added.alpn = model.route, model.alpn
            self._added[number, model] = added
        return self._added[number, model]

    def _edit(self, message: Message) -> None:
        tagged = message.original
        if not isinstance(tagged, _StepBytes):
            return
        if message.data is tagged:
            message.rewrite(bytes(tagged))
        message.original = bytes(tagged) if message.changes else message.data
        if tagged.step is None:
            message.drop()
        else:
            item = tagged.step.item
            assert isinstance(item, Message)
            if item.redacted() is not item:  # out of its place, it might not be known for one
                message.type = item.type
            if self._renumbers:
                is_added = tagged.step.position is None
                message.injected = is_added or self._recordings[item].is_thinned
            if not tagged.step.mutations:
                return
            if message.data != item.data or message.type is not item.type:
                mutate(message, tagged.step.mutations)
            elif (sent := tagged.step.sent).changes:  # built once, however often it is played
                message.rewrite(sent.data, sent.changes)
                message.remarks += sent.remarks


def _with_handshakes(items: list[Item], requests: dict[int, Item]) -> Iterator[Item]:
    """A WebSocket's request comes first, even where the server is the first to speak."""
    opened, usual = set(), next(iter(requests.values()))
    for item in items:
        connection = item.connection
        if connection.id not in opened:
            opened.add(connection.id)
            if connection.transport == "websocket" and item.kind != "request":
                request = requests.get(connection.id, usual)
                yield Event("request", connection, 0, "client", data=request.data)
        yield item


def _leads_to_tls(step: Step, following: Sequence[Step]) -> bool:
    """Whether TLS starts after `step`, as it did in the recording."""
    if not following or step.position is None or step.mutations:
        return False
    return following[0].item.kind == "starttls" and following[0].position == step.position + 1
