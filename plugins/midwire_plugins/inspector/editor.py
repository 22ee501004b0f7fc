"""One page's draft: where it comes from, and where it goes."""

import time
from typing import Any

from midwire import Connection, EncodeError, Message, Pipeline, Side, UsageError, value_at
from midwire.grammar import OTHER_SIDE

from .detail import describe_message, place_named
from .draft import MessageDraft
from .history import TrafficHistory
from .intercept import NAME, Intercept
from .spelling import spell

Reply = dict[str, Any]


class Editor:
    def __init__(self, pipeline: Pipeline, history: TrafficHistory, intercept: Intercept) -> None:
        self._pipeline = pipeline
        self._history = history
        self._intercept = intercept
        self._draft: MessageDraft | None = None
        self._held = 0

    @property
    def draft(self) -> MessageDraft:
        if self._draft is None:
            raise UsageError("no message is being edited")
        return self._draft

    async def open_held(self, id: int) -> Reply:
        return await self._open(self._intercept[id], id)

    async def open_copy(self, number: int) -> Reply:
        if self._history[number].is_event:
            raise UsageError("only a message can be sent again")
        return await self._open(self._history[number].real())

    async def open_new(self, name: str, conn: int, to: Side) -> Reply:
        sender, connection = OTHER_SIDE[to], self._connection(conn)
        type = connection.codec.type_named(name, sender)
        try:
            data = type.grammar.encode(type.shape.example())
        except EncodeError as error:
            raise UsageError(f"no {name} can be made up ({error}); edit a copy of one") from None
        return await self._open(Message(connection, sender, type, type.kind, data, time.time()))

    async def set_field(self, path: str, text: str, force: bool = False) -> Reply:
        self.draft.set(place_named(path, self.draft.shown()), text, force=force)
        return await self._described()

    async def remove_field(self, path: str, force: bool = False) -> Reply:
        self.draft.remove(place_named(path, self.draft.shown()), force=force)
        return await self._described()

    def spell_field(self, path: str) -> str:
        shown = self.draft.shown()
        return spell(value_at(shown.view, place_named(path, shown)))

    async def set_bytes(self, hex: str) -> Reply:
        try:
            data = bytes.fromhex(hex)
        except ValueError:
            raise UsageError("write each byte as two hex digits, such as 6e 65 77 ff") from None
        self.draft.set_bytes(data)
        return await self._described()

    def forward(self) -> None:
        message = self._intercept[self._held]
        if changes := self.draft.changes():
            message.rewrite(self.draft.message.data, changes)
        self._intercept.release(self._held)

    def drop(self) -> None:
        self._intercept[self._held].drop()
        self._intercept.release(self._held)

    def send(self, conn: int, to: Side) -> None:
        message, connection = self.draft.message, self._connection(conn)
        strays = connection is not message.connection or to == message.sender
        if strays and self.draft.held_secrets:
            raise UsageError("a message that holds a secret can only go the way that it went")
        connection.inject(to, message.data, kind=message.kind, by=NAME)

    def _connection(self, conn: int) -> Connection:
        if conn not in self._pipeline.connections:
            raise UsageError(f"connection {conn} is closed")
        return self._pipeline.connections[conn]

    async def _open(self, message: Message, held: int = 0) -> Reply:
        self._draft, self._held = MessageDraft(message), held
        return await self._described()

    async def _described(self) -> Reply:
        return await describe_message(self.draft.shown(), None, for_editing=True)
