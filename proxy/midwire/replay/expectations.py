"""All that the recording has of one connection's peer, beside what the live one does. No I/O."""

from collections import Counter

from ..grammar import OTHER_SIDE, HttpHead, MessageType, Side, Undecodable
from ..pipeline.connection import Connection
from ..pipeline.message import Event, Item, Message
from ..relay.starttls import UNREAD, recorded_protocols
from .answers import Answers, MessageAnswers
from .byte_answers import ByteAnswers
from .comparator import Comparator
from .http_answers import HttpAnswers

SWITCH_KINDS = ("starttls", "switch")

_UNREAD_BYTES = MessageType("unread", Undecodable("it is past where decoding stops"))
_TLS_IS_UNREAD = (
    "the rest is TLS that passed unread, and cannot be replayed; record with --starttls"
)

_Switch = tuple[str, Side | None]
"""Its kind, and whose stream it is."""


class Expectations:
    def __init__(
        self, connection: Connection, side: Side, comparator: Comparator, *, is_unframed: bool
    ) -> None:
        self.answers: Answers = (ByteAnswers if is_unframed else MessageAnswers)(comparator)
        self.unread: Answers | None = None
        """Those that follow a switch to not decoding."""
        is_http = connection.transport == "websocket"
        self.http = HttpAnswers(connection, comparator) if is_http else None
        self.is_playable = True
        self.is_end_recorded = False
        self.end_wait: float | None = None
        """How long the recording waited for the peer to close, until we have waited too."""
        self.body_wait = 0.0
        """How long it waited for the latest piece of an HTTP body."""
        self._connection, self._comparator = connection, comparator
        self._peer_side = OTHER_SIDE[side]
        self._is_response_recorded = False
        self._early_upgrade: Item | None = None
        """A live 101 before any recorded response. A recording may have none to compare."""
        self._live_switches: Counter[_Switch] = Counter()
        self._recorded_switches: Counter[_Switch] = Counter()

    def expect(self, item: Item, wait: float, in_order: bool) -> None:
        """Take the peer's next recorded item. See `Answers.expect`."""
        if not self.is_playable or _is_uncompared(item):
            return
        if self.http:
            self.http.expect(item)
        if isinstance(item, Message) or item.kind in ("request", "response", "close-frame"):
            early = self._early_upgrade if item.kind == "response" else None
            self.answers.expect(item, wait, in_order and not early)  # it did come first
            self.is_end_recorded |= item.kind == "close-frame"
            self._is_response_recorded |= item.kind == "response"
            if early:
                self.answers.arrive(early)
                self._early_upgrade = None
        elif item.kind in SWITCH_KINDS:
            self.expect_switch(item)
        elif item.kind == "opaque" and self._recorded_switches["switch", self._peer_side]:
            self._unread().expect(_as_message(item), wait, in_order)
        elif item.kind == "body":
            self.body_wait = wait
        elif item.kind in ("eof", "reset"):
            self.end_wait, self.is_end_recorded = wait, True

    def arrive(self, item: Item, request: HttpHead | None = None) -> None:
        """Take the peer's next live item. A response answers `request`."""
        if _is_uncompared(item):
            return
        if self.http:
            self.http.arrive(item, request)
        if isinstance(item, Message) or item.kind in ("request", "close-frame"):
            self.answers.arrive(item)
        elif item.kind == "response":
            if self._is_response_recorded or HttpHead.of(item.data).status != 101:
                self.answers.arrive(item)
            else:
                self._early_upgrade = item
        elif item.kind in SWITCH_KINDS:
            self.note_switch(item)
        elif item.kind == "opaque" and self._live_switches["switch", self._peer_side]:
            self._unread().arrive(_as_message(item))

    def finish(self) -> None:
        for each in self.answers, self.unread, self.http:
            if each:
                each.finish()

    def expect_switch(self, event: Item) -> None:
        assert isinstance(event, Event)
        if event.kind == "starttls" and event.text == UNREAD:
            self.is_playable = False
            self._comparator.note("unsent", "(starttls)", _TLS_IS_UNREAD)
            return
        self._recorded_switches[event.kind, event.sender] += 1
        if event.kind == "starttls":
            self._connection.reads_tls, self._connection.alpn = True, recorded_protocols(event)

    def note_switch(self, event: Item) -> None:
        self._live_switches[event.kind, event.sender] += 1

    def switches_due(self) -> list[_Switch]:
        """The peer's transform may be recorded ahead of our own message that turns it on."""
        if not self._recorded_switches:
            return []
        due = self._recorded_switches - self._live_switches
        return [each for each in due if each != ("switch", self._peer_side)]

    def give_up_switch(self, kind: str, sender: Side | None) -> None:
        text = f"the {sender}'s stream did not switch as in the recording"
        if kind == "switch":
            text += "; if a plugin did that, give it with --plugin"
        if not self._connection.close_reason:  # or the cause has been told
            self._comparator.note("missing", f"({kind})", text)
        self._recorded_switches[kind, sender] = self._live_switches[kind, sender]

    def _unread(self) -> Answers:
        self.unread = self.unread or ByteAnswers(self._comparator)
        return self.unread


def _is_uncompared(item: Item) -> bool:
    """A server may leave out an interim response. Any path will do for an upgrade."""
    if item.kind == "response":
        return HttpHead.of(item.data).is_interim
    return item.kind == "request" and HttpHead.of(item.data).names_websocket


def _as_message(unread: Item) -> Message:
    assert unread.sender
    return Message(
        unread.connection, unread.sender, _UNREAD_BYTES, "binary", unread.data, unread.time
    )
