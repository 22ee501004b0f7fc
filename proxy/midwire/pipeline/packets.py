"""From a packet to what plugins see: a named message, or an event."""

from typing import cast

from ..errors import DecodeError, describe_failure
from ..fields.paths import Fields
from ..grammar import HttpHead, MessageType, Partial, Side, Undecodable
from ..grammar.http_bodies import JSON_BODY, ClaimedBody, json_body
from .connection import MESSAGE_KINDS, Connection
from .message import Event, Item, Message


def read_packet(
    connection: Connection,
    sender: Side,
    kind: str,
    data: bytes,
    when: float,
    batch: Message | None = None,
) -> Item:
    """Name the packet that came next from `sender`, or a part of `batch`."""
    if kind not in MESSAGE_KINDS:
        if kind in ("request", "response"):
            connection.http.note(sender, HttpHead.of(data))
        return Event(kind, connection, when, sender, data=data)
    try:
        if kind != "content":
            type, fields = connection.codec.identify(data, sender, kind, batch is not None)
        elif batch:
            type, fields = connection.codec.identify(data, sender, "text")
        else:
            type, fields = _body(connection, sender, data)
    except Exception as error:
        reason = f"the grammar raised {error.__class__.__name__}"
        type, fields = MessageType("unknown", Undecodable(reason)), None
    if kind == "partial":
        type, fields = Partial(len(data), type), None
    message = Message(connection, sender, type, kind, data, when)
    if fields is not None:
        message.know_fields(fields)
    if batch:
        message.batch = batch
    elif type.is_batch:
        _take_apart(message)
    return message


def _body(connection: Connection, sender: Side, data: bytes) -> tuple[MessageType, Fields | None]:
    codec = connection.codec
    if format := codec.claim_body(*connection.http.latest(sender)):
        return ClaimedBody(format), None
    try:
        fields = json_body().grammar.decode(data)
    except DecodeError:
        return json_body(), None
    return json_body(codec.name_body(fields) or JSON_BODY), fields


def _take_apart(batch: Message) -> None:
    try:
        parts = batch.type.split(batch.data)
    except DecodeError as error:
        batch.flag(error)
    except Exception as error:
        batch.flag(DecodeError(describe_failure(error)))
    else:
        connection, sender, kind = batch.connection, batch.sender, batch.kind
        read = [read_packet(connection, sender, kind, data, batch.time, batch) for data in parts]
        batch.parts = cast(list[Message], read)
