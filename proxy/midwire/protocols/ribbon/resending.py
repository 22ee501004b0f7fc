"""`hello.packets`: a sender's recent messages, as it sent them and not as its peer got them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from midwire import DecodeError, Fields
from midwire.grammar import exact_json

from .batches import MAX_NESTING, buffered_bytes
from .ledger import Ledger
from .packets import Packet, number_of
from .sessions import Sessions

MAX_RESENT = 10_000
"""Five times what the official client keeps for sending again."""
_PACKET = Packet()


class _Entry(NamedTuple):
    """A message in the list, and the way to write another in the same form."""

    fields: Fields
    wrap: Callable[[Fields], Any]


class Resending:
    """Makes one `hello` agree with what became of each message the first time."""

    def __init__(
        self, sessions: Sessions, ledger: Ledger, redirect: Callable[[Fields], Fields]
    ) -> None:
        self._sessions, self._ledger, self._redirect = sessions, ledger, redirect

    def mended(self, packets: list[Any], depth: int = 0) -> list[Any]:
        ledger, mended = self._ledger, list[Any]()
        wrap: Callable[[Fields], Any] = dict
        reached = 0
        for packet in packets:
            entry = _opened(packet)
            fields, number = entry.fields, number_of(entry.fields)
            if number is None:
                inner = fields.get("packets")
                if fields.get("command") == "hello" and type(inner) is list and depth < MAX_NESTING:
                    fields = fields | {"packets": self.mended(inner, depth + 1)}
            else:
                wrap = entry.wrap
                if number > reached:
                    mended += map(wrap, self._injected_before(reached := number))
                if ledger.was_dropped(number):
                    continue
                number = ledger.outgoing(number)
                if altered := self._recalled(number):
                    mended.append(wrap(altered))
                    continue
                fields = fields | {"id": number}
            fields = self._redirect(fields)
            mended.append(packet if fields == entry.fields else entry.wrap(fields))
        if not depth:
            mended += map(wrap, self._injected_before(ledger.highest + 1))
        return mended

    def _injected_before(self, number: int) -> Iterator[Fields]:
        ledger = self._ledger
        end = ledger.outgoing(number) + ledger.was_dropped(number)
        return filter(None, map(self._recalled, range(ledger.outgoing(number - 1) + 1, end)))

    def _recalled(self, number: int) -> Fields | None:
        if not (packet := self._sessions.recall(self._ledger, number)):
            return None
        try:
            return exact_json.decode(packet) if packet[:1] == b"{" else _PACKET.decode(packet)
        except DecodeError:
            return None


def is_mendable(packets: list[Any]) -> bool:
    """Whether the list is quick to go through, as other connections wait meanwhile."""
    waiting, entries = packets.copy(), len(packets)
    while entries <= MAX_RESENT:
        if not waiting:
            return True
        packet = waiting.pop()
        packet = buffered_bytes(packet) or packet
        if type(packet) is dict and type(inner := packet.get("packets")) is list:
            waiting += inner
            entries += len(inner)
        elif type(packet) is bytes and (b"packets" in packet or b"Buffer" in packet):
            with suppress(DecodeError):
                waiting.append(_PACKET.decode(packet))
    return False


def numbered(packets: Any) -> dict[int, Fields]:
    """The messages in `packets` that have an id."""
    opened = (_opened(packet).fields for packet in packets) if type(packets) is list else ()
    return {number: fields for fields in opened if (number := number_of(fields)) is not None}


def _opened(packet: Any) -> _Entry:
    """An entry is a map, the bytes of a packet, or a `Buffer`. Anything else has no fields."""
    if buffered := buffered_bytes(packet):
        inner = _opened(buffered)
        return _Entry(inner.fields, lambda fields: packet | {"data": list(inner.wrap(fields))})
    if type(packet) is not bytes:
        return _Entry(packet if type(packet) is dict else {}, dict)
    try:
        inner = _opened(_PACKET.decode(packet))
    except DecodeError:
        return _Entry({}, dict)
    return _Entry(inner.fields, lambda fields: _PACKET.encode(inner.wrap(fields), packet))
