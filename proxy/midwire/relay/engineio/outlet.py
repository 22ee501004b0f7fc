"""The ways in which a session's packets leave by one of its connections."""

import time
from typing import cast

import trio

from ...grammar import HttpHead, Side, engineio
from ...pipeline.connection import Connection
from ...pipeline.message import Event, Message
from ..pipe import Pipe
from .bodies import body_of, head_for, take_packets
from .sequencer import Sequencer


class SessionPipe(Pipe):
    _answer_due: trio.Event | None = None
    """In the server's pipe, once midwire has answered the client itself and the server is still to
    answer. The client is not sent that answer; this is set when it has come."""

    @property
    def part_in_hand(self) -> Message | None:
        return self._handlers.part_in_hand

    async def wait_for_answer(self) -> None:
        """Until the server has answered what the client no longer waits for, if anything."""
        if self._answer_due is not None:
            await self._answer_due.wait()

    def send_frames(self, sequencer: Sequencer) -> None:
        while sequencer.ready:
            packet = sequencer.ready.popleft()
            packet.connection = self._connection
            if packet.kind == "content":
                packet.kind, packet.batch = "text", None
            if self._no_injections_because and packet.injected:
                packet.mark_undelivered(self._no_injections_because)
                self.send_queue.add(packet, None)
            else:
                super()._send_message(packet)

    def answer_poll(self, model: HttpHead, sequencer: Sequencer, *, is_forwarded: bool) -> None:
        connection = self._connection
        request = connection.http.latest("client")[0]
        body = self._body_of(take_packets(sequencer.ready), request, model)
        head = head_for(body, model)
        if is_forwarded:
            self._answer_due = trio.Event()
        else:
            connection.http.note("server", head)
        self._send_own("response", head, body)

    def post(self, sequencer: Sequencer) -> None:
        poll = self._connection.http.latest("client")[0]
        request = engineio.as_post(poll)
        body = self._body_of(take_packets(sequencer.ready), request, request)
        head = head_for(body, request)
        self._connection.http.note("client", head)
        pipe_of(self._connection, "server")._answer_due = trio.Event()
        self._send_own("request", head, body)

    def _body_of(self, packets: list[Message], *heads: HttpHead) -> Message:
        connection = self._connection
        format = connection.codec.claim_body(*heads or connection.http.latest(self._sender))
        assert format
        return body_of(packets, connection, self._sender, format)

    def _send_own(self, kind: str, head: HttpHead, body: Message) -> None:
        self._send_event(Event(kind, self._connection, time.time(), self._sender, data=head))
        super()._send_message(body)
        self.send_queue.flush()


def pipe_of(connection: Connection, sender: Side) -> SessionPipe:
    return cast(SessionPipe, connection.pipes[sender])
