"""A pipe that tells a connection's session of its exchanges, and gives it their packets."""

from http import HTTPStatus

from ...grammar import HttpHead, engineio
from ...grammar.http_bodies import ClaimedBody
from ...pipeline.message import Event, Message
from .bodies import take_packets
from .outlet import SessionPipe, pipe_of
from .sequencer import Sequencer
from .session import EngineIoSession, EngineIoSessions

_ANSWERED = "midwire had answered this poll"


class EngineIoPipe(SessionPipe):
    @property
    def _session(self) -> EngineIoSession | None:
        session = self._connection.session
        return session if isinstance(session, EngineIoSession) and not session.ending else None

    async def _carry_event(self, event: Event) -> None:
        session = self._session
        if event.kind == "request":
            await self._carry_request(event, HttpHead.of(event.data))
        elif self._answer_due is not None and event.kind in ("response", "body", "opaque"):
            self._overhear(event)
        else:
            if event.kind == "close-frame":
                self._send_the_rest()
            await super()._carry_event(event)
            if session and event.kind == "response":
                self._note_response(session, HttpHead.of(event.data))

    async def _carry_request(self, event: Event, request: HttpHead) -> None:
        connection, session = self._connection, self._session_for(request)
        if session is not connection.session:
            if isinstance(connection.session, EngineIoSession):
                connection.session.leave(connection, "the client gave up a poll")
            connection.session, connection.state = session, session.state if session else {}
        if not session or session.ending or session.socket or "sid" not in request.query:
            pass
        elif request.names_websocket:
            session.upgrading = connection
        elif request.method == "POST":
            if session.posting:
                await pipe_of(session.posting, "server").wait_for_answer()
            session.posting = connection
        elif not session.waiting:
            self._carry_poll(session, event)
            return
        self._send_event(event)

    def _session_for(self, request: HttpHead) -> EngineIoSession | None:
        """One that begins on a WebSocket is made later, by its first packet."""
        query, is_polling = request.query, engineio.is_polling(request)
        if not (is_polling or (request.names_websocket and engineio.is_session_request(request))):
            return None
        if "sid" in query:
            return self._pipeline.find_or_add(EngineIoSessions).named(query["sid"])
        return EngineIoSession() if is_polling else None

    def _carry_poll(self, session: EngineIoSession, poll: Event) -> None:
        session.waiting = self._connection
        if session.polling or session.has_own_traffic:
            self.send_queue.add(poll, None)
        else:
            session.polling = self._connection
            self._send_event(poll)
        self.send_queue.flush()
        session.advance()

    def _note_response(self, session: EngineIoSession, response: HttpHead) -> None:
        connection = self._connection
        if response.is_interim:
            return
        if connection.codec.claim_body(*connection.http.latest("server")):
            session.response = response
        if session.waiting is connection:
            session.waiting = session.polling = None
            if response.status != HTTPStatus.OK:
                session.end(f"the server answered a poll with {response.status}")
        elif session.posting is connection:
            session.settle(connection)

    def _overhear(self, event: Event) -> None:
        request, response = self._connection.http.latest("server")
        if request.method == "POST":
            self.send_queue.add(event, None)
            if event.kind == "response" and response.status != HTTPStatus.OK:
                self._connection.warn(f"the server answered an injection with {response.status}")
        elif event.kind != "response":
            event.mark_undelivered(_ANSWERED)
            self.send_queue.add(event, None)
        elif response.status == HTTPStatus.OK and (session := self._session):
            session.response = response
            return  # its packets are still to come
        self._note_answer()

    def _send_message(self, message: Message) -> None:
        session = self._session
        if session and session.socket is self._connection:
            sequencer = session.sequencers[self._sender]
            sequencer.put(message)
            self.send_frames(sequencer)
            if sequencer.deadline:
                session.set_alarms()
        elif session and self._is_body_for(session, message):
            self._send_body(session, message)
        elif self._answer_due is not None:
            message.mark_undelivered(_ANSWERED)
            self.send_queue.add(message, None)
            self._note_answer()
        else:
            super()._send_message(message)
            if message.kind == "text":
                self._note_frame(session, message)

    def _is_body_for(self, session: EngineIoSession, message: Message) -> bool:
        """After the upgrade, a last body goes the way that it came, if anybody waits there."""
        is_body = isinstance(message.type, ClaimedBody) and bool(message.parts)
        return is_body and (not session.socket or self._answer_due is not None)

    def _note_frame(self, session: EngineIoSession | None, packet: Message) -> None:
        """A WebSocket is the session's from its `upgrade`, or from its `open` if it began there."""
        if packet.name == "engine_open" and not self._connection.session:
            session = self._connection.session = EngineIoSession()
        elif packet.name != "engine_upgrade" or packet.dropped:
            return
        if session:
            session.move_to(self._connection)

    def _send_body(self, session: EngineIoSession, body: Message) -> None:
        opens = body.parts[0].name == "engine_open"
        sequencer = Sequencer() if opens else session.sequencers[self._sender]
        for part in body.parts:
            sequencer.put(part)
        if opens:  # nothing may come before it, and no later body could bring it
            sequencer.finish()
            match body.parts[0].view:
                case {"args": [{"sid": str(id)}]}:
                    self._pipeline.find_or_add(EngineIoSessions).named(id, session)
        if self._answer_due is not None:
            self._note_answer()
            return
        packets = take_packets(sequencer.ready, body.parts)
        if packets == body.parts:
            body.send_hooks = ()
            body.take_send_hooks(packets)
        else:
            body = self._body_of(packets)
        super()._send_message(body)
        if any(packet.name == "engine_close" and not packet.dropped for packet in packets):
            session.forget_poll()
            session.end(f"the {self._sender} ended the session")
        else:
            session.set_alarms()

    def _note_answer(self) -> None:
        assert self._answer_due is not None
        self._answer_due.set()
        if isinstance(session := self._connection.session, EngineIoSession):
            session.settle(self._connection)

    # Ending

    def _send_the_rest(self) -> None:
        if (session := self._session) and session.socket is self._connection:
            session.sequencers[self._sender].finish()
            self.send_frames(session.sequencers[self._sender])

    def half_close(self) -> None:
        connection, session = self._connection, self._session
        answer_due = pipe_of(connection, "server")._answer_due if connection.pipes else None
        if answer_due is not None and not answer_due.is_set():
            if self._sender == "client":  # a server ends the session of a poll that is abandoned
                self.nursery.start_soon(self._half_close_once_answered)
                return
            self._note_answer()
        self._send_the_rest()
        if session and session.waiting is connection:
            if self._sender == "server" and session.polling is not connection:
                session.answer_poll()  # to the server, this connection was idle
            else:
                session.leave(connection, f"the {self._sender} gave up a poll")
        super().half_close()

    async def _half_close_once_answered(self) -> None:
        await pipe_of(self._connection, "server").wait_for_answer()
        self.half_close()

    async def _pass_on_reset(self, error: OSError) -> None:
        if self._sender == "client":
            await pipe_of(self._connection, "server").wait_for_answer()
        self._send_the_rest()
        await super()._pass_on_reset(error)

    def stop(self, reason: str) -> None:
        super().stop(reason)
        if self._answer_due is not None:
            self._answer_due.set()
        if isinstance(session := self._connection.session, EngineIoSession):
            session.leave(self._connection, reason)
