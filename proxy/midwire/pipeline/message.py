"""What plugins see: messages, and the events around them."""

import weakref
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import trio

from ..errors import DecodeError, EncodeError
from ..fields.paths import (
    ABSENT,
    Copies,
    FieldPath,
    Fields,
    deep_copy,
    differences,
    replaced,
    replaced_all,
    value_at,
)
from ..grammar import MessageType, Side
from ..grammar.http_bodies import JsonBody
from .connection import Connection


class Delivery(Protocol):
    """A message whose turn has come. Its send hooks run in order; then `data` is written."""

    item: "Item"
    data: bytes
    """The bytes still to be written, transport framing included."""
    arrived: float
    """On Trio's clock."""

    @property
    def divisible(self) -> bool:
        """False for a datagram."""

    async def write(self, data: bytes) -> None: ...

    async def let_next_pass(self, patience: float) -> bool:
        """Send the next message before this one, if there is one within `patience` seconds.

        A message moves by one place at most.
        """

    async def end(self, reason: str, *, reset: bool = False) -> None:
        """End the connection here. Nothing more of this message, or after it, is sent."""


SendHook = Callable[[Delivery], Awaitable[None]]


# The engine knows these two hooks, as a message may rely on its neighbours and must stay readable:
# one with msgpackr's records does, and so does a Socket.IO event with attachments.


@dataclass(frozen=True, eq=False)
class Repeat:
    """The message is sent so many more times."""

    copies: int

    async def __call__(self, delivery: Delivery) -> None:
        for _ in range(self.copies):
            await delivery.write(delivery.data)


@dataclass(frozen=True, eq=False)
class GiveWay:
    """The next message goes first, if it comes within so many seconds of this one."""

    patience: float

    async def __call__(self, delivery: Delivery) -> None:
        await delivery.let_next_pass(delivery.arrived + self.patience - trio.current_time())


class Change(NamedTuple):
    """One edit. An empty path means that the bytes were replaced as a whole."""

    path: FieldPath
    old: Any
    new: Any
    by: str


class Message:
    """One message on its way. It is decoded when first read, and encoded again only if edited."""

    changes: tuple[Change, ...] = ()
    dropped = False
    injected = False
    undelivered = ""
    """Why it never reached its peer, though nobody dropped it."""
    by = ""
    """Who dropped or injected it."""
    force = False
    """Set this in a handler to build its edit even if that makes nonsense."""
    remarks: tuple[str, ...] = ()
    """What else was done to it, such as `delay 200ms`."""
    send_hooks: tuple[SendHook, ...] = ()
    overtook = 0
    """How many messages that came before it had not left when it did."""
    assigned: tuple[FieldPath, ...] = ()
    """The places that a rule has set, even to the value that they had. A mender leaves them."""
    parts: Sequence["Message"] = ()
    """The messages inside a batch. Handlers and observers are given these, not the batch."""
    hidden: tuple[FieldPath, ...] = ()
    """The secrets that this copy lacks. An empty path means that its bytes are overwritten."""

    decodes: bool | None = None
    """Whether it decodes; None until something has read it."""

    redaction: Any = None
    unlabelled: Any = None
    """Both are kept by the redactor."""

    _batch: "weakref.ref[Message] | None" = None
    _decoded: Fields | None = None
    _as_arrived: tuple[bytes, Fields] | None = None
    """The bytes and fields of a large message before its edit, which redaction may need again."""
    _error: DecodeError | None = None
    _draft: Fields | None = None
    _drafted_at: FieldPath = ()
    """The draft differs only below this."""
    _draft_is_private = False
    _copies: Copies | None = None
    _draft_data: bytes | None = None

    def __init__(
        self,
        connection: Connection,
        sender: Side,
        type: MessageType,
        kind: str,
        data: bytes,
        time: float,
    ) -> None:
        self.connection = connection
        self.sender = sender
        self.type = type
        self.name = type.name
        self.kind = kind
        self.original = data
        self._data = data
        self.time = time

    @property
    def view(self) -> Fields:
        """The fields, for reading only; empty if the message does not decode."""
        if self._decoded is None:
            try:
                self._decoded = fields = self.type.grammar.decode(self._data)
                self.decodes = True
                return fields
            except DecodeError as error:
                self.flag(error)
            except Exception as error:
                self.flag(DecodeError(f"the grammar raised {type(error).__name__}"))
        return self._decoded or {}

    @property
    def error(self) -> DecodeError | None:
        """Why the message does not decode, if it does not."""
        return None if self.view else self._error

    @property
    def notes(self) -> list[str]:
        """What is odd about a message that decodes, such as a value out of range."""
        notes = self.type.notes(self.view)
        return notes + self.type.grammar.notes(self._data) if self.decodes else notes

    @property
    def batch(self) -> "Message | None":
        """The batch that this came in. It is kept until the observers have seen its parts."""
        return self._batch() if self._batch else None

    @batch.setter
    def batch(self, batch: "Message | None") -> None:
        # A cycle would keep large messages until the collector happened to run.
        self._batch = weakref.ref(batch) if batch else None

    def forget_fields(self) -> None:
        """Free the decoded fields, which are many times the size of the bytes, until next read."""
        self._as_arrived = None
        if self._decoded and not self.hidden:
            self._decoded = None

    @property
    def fields(self) -> Fields:
        """The fields, to read and edit. Raises DecodeError if there are none."""
        if self._draft is None or not self._draft_is_private:
            self.fields = deep_copy(self._current())
        assert self._draft is not None
        return self._draft

    @fields.setter
    def fields(self, fields: Fields) -> None:
        self._draft, self._draft_is_private, self._drafted_at = fields, True, ()

    @property
    def data(self) -> bytes:
        """The bytes to be sent. Assign to it to replace them."""
        return self._data if self._draft_data is None else self._draft_data

    @data.setter
    def data(self, data: bytes) -> None:
        if not isinstance(data, bytes | bytearray):
            raise TypeError(f"message.data takes bytes, not {type(data).__name__}")
        self._draft_data = bytes(data)

    def set(self, path: FieldPath, value: Any) -> None:
        """Edit one place without copying the rest. ABSENT removes it."""
        self._drafted_at = path if self._draft is None and value is not ABSENT else ()
        if self._copies is None:
            self._copies = {}
        self._draft = replaced(self._current(), path, value, self._copies)

    def set_all(self, edits: Iterable[tuple[FieldPath, Any]]) -> None:
        """Edit many places at once. A removal does not shift the other paths."""
        self._draft, self._drafted_at = replaced_all(self._current(), edits), ()

    def drop(self) -> None:
        self.dropped = True

    def mark_undelivered(self, reason: str) -> None:
        for message in self, *self.parts:
            if not message.dropped:
                message.undelivered = message.undelivered or reason

    def defer(self, send_hook: SendHook, remark: str) -> None:
        """Have `send_hook` take part in sending this message, when its turn comes."""
        if isinstance(send_hook, Repeat | GiveWay) and isinstance(self.type, JsonBody):
            remark += " does not apply to an HTTP body"  # answers would meet the wrong requests
        else:
            self.send_hooks += (send_hook,)
        self.remarks += (remark,)

    def commit_edits(self, by: str) -> None:
        """Turn what a handler did into bytes and `changes`. Raises EncodeError."""
        if self.dropped and not self.by:
            self.by = by
        if self._draft is None and self._draft_data is None:
            self.force = False
            return
        draft, data, force = self._draft, self._draft_data, self.force
        self.discard_draft()
        changes, at, fields = [], self._drafted_at, None
        if draft is not None:
            changes = differences(value_at(self.view, at), value_at(draft, at), at)
        if data is not None:
            if changes:
                raise EncodeError("edit a message's fields or its data, not both at once")
            changes = differences(self._data, data)
        elif draft is not None and changes:
            grammar = self.type.grammar
            if force:
                data = grammar.edit(draft, self.view, self._data, force)
            else:
                data, fields = grammar.edit_and_decode(draft, self.view, self._data, changes)
        if data is not None and data != self._data:
            self.rewrite(data, [Change(*difference, by) for difference in changes])
            if fields is not None:
                self.know_fields(fields)

    @property
    def has_edited_fields(self) -> bool:
        """Whether `commit_edits` has fields to compare and build."""
        return self._draft is not None

    def take_over(self, twin: "Message") -> None:
        """Take what a copy of this message has had done to it."""
        self.discard_draft()
        if self._decoded and self._data is self.original and twin._data is not self._data:
            self._as_arrived = self.original, self._decoded
        self._data, self.changes, self.by = twin._data, twin.changes, twin.by
        self.unlabelled = twin.unlabelled
        self._decoded, self._error, self.decodes = twin._decoded, twin._error, twin.decodes

    def discard_draft(self) -> None:
        self._draft = self._draft_data = self._copies = None
        self._draft_is_private = self.force = False

    def rewrite(self, data: bytes, changes: Sequence[Change] = ()) -> None:
        """Put `data` in place of the bytes to be sent, for the stated reasons."""
        self._data = data
        self._decoded = self._error = self.decodes = None
        self.changes += tuple(changes)

    def know_fields(self, fields: Fields) -> None:
        """Take `fields` as what the bytes decode to."""
        self._decoded, self.decodes = fields, True

    def flag(self, error: DecodeError) -> None:
        """Mark the message as one that does not decode."""
        self.decodes = False
        self._decoded, self._error = {}, DecodeError(*error.args)  # no traceback, so no cycle

    def reassemble(self) -> None:
        """Put a batch together again from what became of its parts."""
        parts = self.parts
        if any(part.dropped or part._data is not part.original for part in parts):
            kept = [None if part.dropped else part._data for part in parts]
            self.dropped = all(part.dropped for part in parts)
            if not self.dropped:
                self.rewrite(self.type.join(self.original, kept))
        self.send_hooks = ()
        self.take_send_hooks(parts)

    def take_send_hooks(self, contents: Iterable["Message"]) -> None:
        """Suffer the faults of what this holds: each once, however many of those it met."""
        hooks = [hook for message in (self, *contents) for hook in message.send_hooks]
        self.send_hooks = tuple(dict.fromkeys(hooks))

    @property
    def may_change_places(self) -> bool:
        """Whether a fault may make it follow another message than the one before it."""
        hooks = (hook for each in (self, *self.parts) for hook in each.send_hooks)
        return any(isinstance(hook, Repeat | GiveWay) for hook in hooks)

    def as_arrived(self) -> "Message":
        """The message before any edit."""
        original = self.original
        arrived = Message(self.connection, self.sender, self.type, self.kind, original, self.time)
        data, fields = self._as_arrived or (self._data, self._decoded)
        if fields and data is original and not self.hidden:
            arrived.know_fields(fields)
        return arrived

    def redacted(self) -> "Message":
        """The message as it may be shown or stored: itself, or a copy without its secrets."""
        return self.connection.secrets.redact(self)

    def _current(self) -> Fields:
        if self._draft is not None:
            return self._draft
        if error := self.error:
            raise DecodeError(*error.args)
        return self.view

    def __repr__(self) -> str:
        shown = self.redacted()
        return f"<Message {self.name!r} from {self.sender}: {shown.error or shown.view!r}>"


@dataclass(eq=False)
class Event:
    """Something that is not a message.

    `open`, `waiting`, `eof`, `reset`, `error` and `close` tell of the connection. `request`,
    `response`, `body`, `ping`, `pong`, `close-frame` and `opaque` (frames that are malformed or
    cut short) are WebSocket's own traffic, and carry `data`. `starttls` and `switch` mark where a
    stream changed to TLS, to a transform or to being unread; what is unread is `opaque` too.
    """

    kind: str
    connection: Connection
    time: float
    sender: Side | None = None
    text: str = ""
    data: bytes = b""
    undelivered: str = ""
    """Why `data` never reached the peer."""
    send_hooks: tuple[SendHook, ...] = ()
    parts: ClassVar[Sequence[Message]] = ()

    def mark_undelivered(self, reason: str) -> None:
        self.undelivered = self.undelivered or reason

    @property
    def is_trouble(self) -> bool:
        return self.kind in ("reset", "error", "gap")

    def redacted(self) -> "Event":
        return self.connection.secrets.redact_event(self)


Item = Message | Event
