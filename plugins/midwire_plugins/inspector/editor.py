"""One page's drafts: where they come from, and where they go.

Each held message has a draft of its own, under its id, and there is one more for a message that is
being composed. Every request names its draft, so that a late one cannot reach another message.
"""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from midwire import (
    ABSENT,
    Connection,
    EncodeError,
    FieldPath,
    Message,
    Pipeline,
    Side,
    UsageError,
    shapes,
    value_at,
)
from midwire.grammar import OTHER_SIDE
from midwire.render import printable

from .detail import describe_message, place_named
from .draft import MessageDraft
from .history import TrafficHistory
from .http_exchanges import exchange_of_held
from .intercept import NAME, Intercept
from .labels import label
from .spelling import spell

Reply = dict[str, Any]

COMPOSED = 0


class Editor:
    def __init__(self, pipeline: Pipeline, history: TrafficHistory, intercept: Intercept) -> None:
        self._pipeline = pipeline
        self._history = history
        self._intercept = intercept
        self._drafts: dict[int, MessageDraft] = {}

    def __getitem__(self, draft: int) -> MessageDraft:
        if draft not in self._drafts:
            raise UsageError("this message is no longer held" if draft else "this draft is gone")
        return self._drafts[draft]

    async def open_held(self, id: int) -> Reply:
        """Start, or start again, from the message as it is held."""
        for gone in self._drafts.keys() - self._intercept.held.keys() - {COMPOSED}:
            del self._drafts[gone]
        return await self._open(self._intercept[id], id)

    async def open_copy(self, number: int) -> Reply:
        if self._history[number].is_event:
            raise UsageError("only a message can be sent again")
        if self._history[number].kind == "content":
            raise UsageError("an HTTP body cannot be sent by itself; intercept the next one")
        return await self._open(self._history[number].real(), COMPOSED)

    async def open_new(self, name: str, conn: int, to: Side) -> Reply:
        sender, connection = OTHER_SIDE[to], self._connection(conn)
        type = connection.codec.type_named(name, sender)
        try:
            data = type.grammar.encode(type.shape.example())
        except EncodeError as error:
            raise UsageError(f"no {name} can be made up ({error}); edit a copy of one") from None
        message = Message(connection, sender, type, type.kind, data, time.time())
        return await self._open(message, COMPOSED)

    async def set_field(self, draft: int, path: str, text: str, force: bool = False) -> Reply:
        needed = self[draft].set(place_named(path, self[draft].shown()), text, force=force)
        return await self._described(draft, needed)

    async def remove_field(self, draft: int, path: str, force: bool = False) -> Reply:
        self[draft].remove(place_named(path, self[draft].shown()), force=force)
        return await self._described(draft)

    def spell_field(self, draft: int, path: str) -> str:
        shown = self[draft].shown()
        return spell(value_at(shown.view, place_named(path, shown)))

    async def set_bytes(self, draft: int, hex: str) -> Reply:
        """`**` is a hidden byte, which is an asterisk in a redacted message."""
        try:
            data = bytes.fromhex(hex.replace("**", b"*".hex()))
        except ValueError:
            raise UsageError("write each byte as two hex digits, such as 6e 65 77 ff") from None
        self[draft].set_bytes(data)
        return await self._described(draft)

    def forward(self, draft: int) -> None:
        message, edited = self._intercept[draft], self[draft]
        if changes := edited.changes():
            message.rewrite(edited.message.data, changes)
        self._release(draft)

    def drop(self, draft: int) -> None:
        self._intercept[draft].drop()
        self._release(draft)

    def send(self, conn: int, to: Side) -> bool:
        """Whether it has left; if not, it waits its turn. Raises UsageError if it never will."""
        draft, connection = self[COMPOSED], self._connection(conn)
        message = draft.message
        strays = connection is not message.connection or to == message.sender
        if strays and draft.held_secrets:
            raise UsageError("a message that holds a secret can only go the way that it went")
        # A message is published once its fate is known, and awaiting that may take for ever.
        self._pipeline.flush()
        known = self._history.end
        connection.inject(to, message.data, kind=message.kind, by=NAME)
        self._pipeline.flush()
        if self._history.end == known:
            return False
        if reason := self._history[self._history.end - 1].shown().undelivered:
            raise UsageError(f"Not sent: {reason}")
        return True

    def _release(self, draft: int) -> None:
        self._intercept.release(draft)
        self._drafts.pop(draft, None)

    def _connection(self, conn: int) -> Connection:
        if conn not in self._pipeline.connections:
            raise UsageError(f"connection {conn} is closed")
        return self._pipeline.connections[conn]

    async def _open(self, message: Message, draft: int) -> Reply:
        self._drafts[draft] = MessageDraft(message)
        return await self._described(draft)

    async def _described(self, id: int, needed: Sequence[FieldPath] = ()) -> Reply:
        draft = self[id]
        detail = await describe_message(draft.shown(), None, partial(_describe_box, draft))
        if batch := draft.source.batch:
            detail["notes"].append(
                f"It came in a batch of {len(batch.parts):,}, which leaves only as a whole: "
                "the others wait with it."
            )
        if id != COMPOSED and draft.source.kind == "content":
            detail["exchange"] = printable(exchange_of_held(draft.source))
        return detail | {"draft": id, "needed": list(map(label, needed))}


def _describe_box(draft: MessageDraft, path: FieldPath, shape: shapes.Shape, shown: Any) -> Reply:
    is_optional = shape.optional or type(shape) is shapes.Shape
    box: Reply = {"removable": bool(path) and (is_optional or isinstance(path[-1], int))}
    if isinstance(shown, dict | list):
        return box
    if shown is ABSENT:
        box = {"removable": False, "doc": "left out, so the peer reads its default"}
    if isinstance(shape, shapes.Choice):
        box["choices"] = [printable(spell(choice)) for choice in shape.choices]
    elif isinstance(shape, shapes.Boolean) or isinstance(shown, bool):
        box["choices"] = ["true", "false"]
    return box | {"text": draft.text_of(path, shape, shown)}
