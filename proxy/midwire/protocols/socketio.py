"""Socket.IO events, by polling or by WebSocket; each is named after its event, and has `args`"""

from typing import NamedTuple

from construct import Optional

from midwire import Message
from midwire.grammar import (
    BodyFormat,
    HttpHead,
    Json,
    Mender,
    Secret,
    SocketIo,
    SocketIoAttachment,
    define,
    engineio,
)
from midwire.grammar.schema import Text

from . import raw

# If all of a body is dropped, it needs a packet that does nothing. Servers hang up on an empty
# body or on a noop, but let an upgrade pass.
_POLLED = BodyFormat(engineio.SEPARATOR, filler=engineio.NOOP)
_POSTED = BodyFormat(engineio.SEPARATOR, filler=engineio.UPGRADE)
_MOST_SESSIONS = 4096

_Handshake = Json("sid" / Secret(Text()) * "whoever has it can take over the session")
_Connect = Json("pid" / Optional(Secret(Text())) * "resumes a session")

_OTHER_PACKETS = {
    "ack": "The answer to the event with the same `ack`.",
    "disconnect": "Leaves a namespace.",
    "connect_error": "The server refuses a namespace.",
    "engine_close": "Ends the session.",
    "engine_ping": "The server's heartbeat, or the client's probe of a WebSocket.",
    "engine_pong": "The answer to a ping.",
    "engine_upgrade": "The session goes on over this WebSocket.",
    "engine_noop": "Ends a poll.",
}
_PACKETS = {
    "engine_open": SocketIo("engine_open", _Handshake.shape) * "The server begins a session.",
    "connect": SocketIo("connect", _Connect.shape) * "Joins a namespace, with the client's `auth`.",
    "attachment": SocketIoAttachment() * "The bytes for a placeholder in the packet before it.",
    **{name: SocketIo(name) * doc for name, doc in _OTHER_PACKETS.items()},
}


class _Attachments(NamedTuple):
    """Those that are still to come after a packet."""

    coming: int
    awaited: int
    """By the receiver, which may have been sent another packet, or none."""


class _Session(Mender):
    """Claims the polled bodies, and gives a peer just as many attachments as it was told of."""

    def claim_body(self, request: HttpHead, head: HttpHead) -> BodyFormat | None:
        if not engineio.is_polling(request):
            return None
        if request.method == "POST":
            return None if head.status else _POSTED
        return _POLLED if head.status == 200 else None

    def mend(self, message: Message) -> None:
        is_binary = message.kind == "binary" or message.original.startswith(b"b")
        if message.injected or not (is_binary or message.original.startswith((b"45", b"46"))):
            return
        # They may come in a later poll than their packet, and so on another connection.
        request, _ = self.connection.http.latest(message.sender)
        key = request.query.get("sid") or self.connection.id, message.sender
        pending = self.connection.pipeline.shared.setdefault(_Attachments, {})
        coming, awaited = pending.pop(key, (0, 0))
        if not is_binary:
            coming = SocketIo.attachments_of(message.original)
            awaited = 0 if message.dropped else SocketIo.attachments_of(message.data)
        elif coming:
            if awaited <= 0:
                message.drop()
            elif message.dropped:
                message.dropped, message.by = False, ""
                message.data = b"" if message.kind == "binary" else b"b"
            coming, awaited = coming - 1, awaited - 1
        if coming:
            pending[key] = _Attachments(coming, awaited)
            if len(pending) > _MOST_SESSIONS:
                del pending[next(iter(pending))]


protocol = define(
    _PACKETS,
    named_by=lambda data, sender, state: SocketIo.name_of(data),
    default=SocketIo,
    transport="engine.io",
    mender=_Session,
    summaries={"attachment": raw.summary},
)
