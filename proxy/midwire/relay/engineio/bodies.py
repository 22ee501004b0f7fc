"""The bodies and heads of the polling exchanges that midwire changes or makes."""

import time
from collections import deque
from collections.abc import Sequence

from ...grammar import HttpHead, Side, engineio
from ...grammar.http_bodies import BodyFormat, ClaimedBody
from ...grammar.http_head import remove
from ...pipeline.connection import Connection
from ...pipeline.message import Message
from ...pipeline.packets import read_packet

_OF_THE_OLD_BODY = dict.fromkeys(("transfer-encoding", "content-encoding", "keep-alive"), remove)


def take_packets(ready: deque[Message], arrived: Sequence[Message] = ()) -> list[Message]:
    """As many as one body may hold, or as the one that `arrived` did."""
    room = max(engineio.MOST_BYTES_IN_A_BODY, sum(len(packet.data) + 1 for packet in arrived))
    taken: list[Message] = []
    while ready and len(taken) < max(engineio.MOST_PACKETS_IN_A_BODY, len(arrived)):
        room -= len(ready[0].data) + 1
        if taken and room < 0:
            break
        taken.append(ready.popleft())
    return taken


def body_of(
    packets: list[Message], connection: Connection, sender: Side, format: BodyFormat
) -> Message:
    """A batch that is logged and recorded as if the packets had come in it."""
    parts = [_as_text(packet) for packet in packets]
    if all(part.dropped for part in parts):
        parts.append(
            _own_packet(connection, sender, format.filler, connection.pipeline.protocol.name)
        )
    data = format.separator.join(part.original for part in parts)
    when = min(part.time for part in parts)
    body = Message(connection, sender, ClaimedBody(format), "content", data, when)
    body.parts = parts
    for part in parts:
        part.connection, part.batch, part.kind = connection, body, "content"
    body.reassemble()
    return body


def head_for(body: Message, model: HttpHead) -> HttpHead:
    """The connection is not used again, since its two sides are then at different exchanges."""
    head = model.edited(_OF_THE_OLD_BODY).with_header("Connection", "close")
    head = head.with_header("Content-Type", "text/plain; charset=UTF-8")
    return head.with_header("Content-Length", str(len(body.data)))


def _as_text(packet: Message) -> Message:
    if packet.kind != "binary":
        return packet
    data = engineio.as_text(packet.data)
    return _own_packet(packet.connection, packet.sender, data, packet.by)


def _own_packet(connection: Connection, sender: Side, data: bytes, by: str) -> Message:
    packet = read_packet(connection, sender, "text", data, time.time())
    assert isinstance(packet, Message)
    packet.injected, packet.by = True, by
    return packet
