"""`hello.packets`: a sender's recent messages, as it sent them and not as its peer got them.

An entry is a map, or the bytes of a packet, and may be a batch or a Buffer. A message that has
passed the proxy before is made what it was then: left out, edited, renumbered, and with what was
injected beside it. One that was sent while the socket was down comes only here, and must first
meet the handlers.

So must one that was first sent before the proxy knew of the session. Nothing tells whether the
peer has had it, so no id may move: if it is dropped, a stand-in keeps its id.
"""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from typing import Any

from midwire import DecodeError, Fields, Message
from midwire.grammar import MsgPack

from .edits import EDITOR, set_id
from .naming import UNNUMBERED, number_of
from .sessions import Session, Sessions

MAX_RESENT = 100_000
"""Fifty times what the official client keeps for sending again."""
MAX_NESTING = 32
STAND_IN = "dropped"
"""A command that no peer knows."""

_MSGPACK = MsgPack()


class TooManyEntries(Exception):
    pass


class Resending:
    """Mends one `hello`. `mend` is for a new message, and `redirect` for one that is not."""

    def __init__(
        self,
        hello: Message,
        sessions: Sessions,
        session: Session,
        mend: Callable[[Message], None],
        redirect: Callable[[Message], None],
    ) -> None:
        self._hello, self._sessions, self._session = hello, sessions, session
        self._ids = session.id_maps[hello.sender]
        self._mend, self._redirect = mend, redirect
        self._entries = 0
        self._reached = 0
        self._latest: tuple[Any, Message, Message] | None = None
        """The last numbered message, its entry and its packet, whose form an injection takes."""
        self._removed: list[int] = []
        """The ids that a rule took out of the list itself, highest first."""
        self.outcomes: Counter[str] = Counter()
        """What handlers did to the new messages."""
        self._seen = range(self._ids.lowest, self._ids.highest + 1)
        """The ids that had passed before this hello."""

    def run(self) -> Generator[Message, None, list[Any]]:
        """Yields each new message, to meet the handlers, and returns the mended list."""
        hello = self._hello
        entries = hello.view["packets"]
        if self._session.has_lost_count:  # what a handler injects must come after all of these
            for number in sorted(self._ids_in(hello.as_arrived())):
                self._ids.count(number, dropped=False)
        if hello.changes:
            arrived, left = self._ids_in(hello.as_arrived()), self._ids_in(hello)
            if len(left) < len(arrived):
                self._removed = sorted(arrived - left, reverse=True)
        mended = yield from self._list(entries, 0)
        return mended + self._removed_before(None) + self._injected_before(self._ids.highest + 1)

    def _list(self, entries: list[Any], depth: int) -> Generator[Message, None, list[Any]]:
        self._count_entries(len(entries))
        mended = []
        for entry in entries:
            packet = self._read(entry)
            if packet is None:
                mended.append(entry)
                continue
            self._count_entries(len(packet.parts[1:]))
            for message in packet.parts or [packet]:
                number = number_of(message, message.data)
                if number is None:
                    yield from self._unnumbered(message, depth)
                    continue
                self._latest = entry, packet, message
                injected = yield from self._numbered(message, number)
                mended += injected
            if packet.parts:
                packet.reassemble()
            if not packet.dropped:
                mended.append(
                    entry if packet.data == packet.original else _like(entry, packet.data)
                )
        return mended

    def _unnumbered(self, message: Message, depth: int) -> Iterator[Message]:
        if message.name == "hello" and type(inner := message.view.get("packets")) is list:
            if depth == MAX_NESTING:
                raise TooManyEntries
            message.set(("packets",), (yield from self._list(inner, depth + 1)))
            message.commit_edits(EDITOR)
            return
        if message.name not in UNNUMBERED and not message.error:
            yield from self._meet_handlers(message)
        if not message.dropped:
            self._redirect(message)

    def _numbered(self, message: Message, number: int) -> Generator[Message, None, list[Any]]:
        """Returns the entries to be put before this one."""
        stand_ins = self._removed_before(number)
        if message.name in UNNUMBERED:
            self._ids.count(number, dropped=False)
            self._repeat(message, number)
        elif self._is_from_before_the_proxy(number):
            yield from self._meet_handlers(message)
            if message.dropped:
                _become_stand_in(message, number)
            self._mend(message)
        elif number > self._ids.highest:
            yield from self._meet_handlers(message)
            self._mend(message)
        else:
            self._repeat(message, number)
        if number <= self._reached:
            return stand_ins
        self._reached = number
        return stand_ins + self._injected_before(number)

    def _is_from_before_the_proxy(self, number: int) -> bool:
        if self._session.has_lost_count:
            return number not in self._seen
        return number < self._seen.start

    def _meet_handlers(self, message: Message) -> Iterator[Message]:
        yield message
        if message.dropped:
            self.outcomes[f"{message.name} dropped by {message.by}"] += 1
        elif message.changes:
            self.outcomes[f"{message.name} edited by {message.changes[0].by}"] += 1

    def _repeat(self, message: Message, number: int) -> None:
        if self._ids.is_forgotten(number):
            self.outcomes["left out, as too old to mend"] += 1
        if self._ids.is_forgotten(number) or self._ids.was_dropped(number):
            message.drop()
            return
        outgoing = self._ids.outgoing(number)
        if altered := self._recalled(outgoing):
            message.rewrite(message.type.grammar.encode(altered, message.data, force=True))
            return
        if outgoing != number:
            set_id(message, outgoing)
        self._redirect(message)

    def _injected_before(self, number: int) -> list[Any]:
        return self._as_entries(map(self._recalled, self._ids.injected_before(number)))

    def _as_entries(self, messages: Iterable[Fields | None]) -> list[Any]:
        entries = []
        for fields in filter(None, messages):
            if not self._latest or self._latest[2].error:
                entries.append(fields)
                continue
            entry, packet, message = self._latest
            data = message.type.grammar.encode(fields, message.original, force=True)
            if packet.parts:
                alone = [data if part is message else None for part in packet.parts]
                data = packet.type.join(packet.original, alone)
            entries.append(_like(entry, data))
        return entries

    def _recalled(self, outgoing: int) -> Fields | None:
        """The message that the peer was given under this id, if it was edited or injected."""
        data = self._sessions.altered.recall(self._ids, outgoing)
        message = self._read(data)
        return message.view if message else None

    def _removed_before(self, number: int | None) -> list[Any]:
        """Count them as dropped. Returns the stand-ins for those that need one."""
        stand_ins = []
        while self._removed and (number is None or self._removed[-1] < number):
            removed = self._removed.pop()
            self._ids.count(removed, dropped=True)
            if self._is_from_before_the_proxy(removed):
                stand_ins.append({"id": self._ids.outgoing(removed), "command": STAND_IN})
        return self._as_entries(stand_ins)

    def _count_entries(self, count: int) -> None:
        self._entries += count
        if self._entries > MAX_RESENT:
            raise TooManyEntries

    def _ids_in(self, hello: Message) -> set[int]:
        entries = hello.view.get("packets")
        if type(entries) is not list:
            return set()
        packets = filter(None, map(self._read, entries[:MAX_RESENT]))
        messages = [each for packet in packets for each in packet.parts or [packet]]
        numbers = [number_of(each, each.data) for each in messages]
        return {number for number in numbers if number is not None}

    def _read(self, entry: Any) -> Message | None:
        if not entry or type(entry) not in (dict, bytes):
            return None
        hello = self._hello
        data = entry if type(entry) is bytes else b"\x45" + _MSGPACK.encode(entry, force=True)
        kind = "text" if data.lstrip()[:1] == b"{" else "binary"
        packet = hello.connection.read(hello.sender, kind, data, hello.time)
        return packet if isinstance(packet, Message) else None


def _become_stand_in(message: Message, number: int) -> None:
    fields = {"id": number, "command": STAND_IN}
    message.dropped = False
    if message.error:
        message.data = b"\x45" + _MSGPACK.encode(fields)
    else:
        message.fields, message.force = fields, True
    message.commit_edits(EDITOR)


def _like(entry: Any, data: bytes) -> Any:
    """The packet `data`, as bytes or as a map, whichever `entry` is."""
    if type(entry) is dict and data.startswith(b"\x45"):
        with suppress(DecodeError):
            return _MSGPACK.decode(data[1:])
    return data
