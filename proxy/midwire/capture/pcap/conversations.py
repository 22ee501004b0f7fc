"""Sorting segments into connections, and telling each one's client from its server."""

import functools
import ipaddress
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dpkt.tcp import TH_ACK, TH_SYN

from ...address import Address
from ...errors import UsageError
from ...grammar import Side
from ..formats import Source
from ..line import Line, Payload, gap
from .reassembly import Reassembly
from .segments import Flow, Segment

MOST_OPEN = 20_000
HELD_BYTES = 32 << 20
"""How much may wait for missing segments, in all connections together."""
_MOST_CLOSED = 2048  # remembered, so that a late retransmission does not seem a new connection
_FIRST_EPHEMERAL_PORT = 32768
_EXPIRY_SECONDS = 0.5
_RUN_BYTES = 1 << 17
_BOOKKEEPING = 256


@dataclass(eq=False)
class _Conversation:
    flow: Flow
    """From the client."""
    number: int
    tcp: Reassembly


class Conversations:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._numbers = itertools.count(1)
        self._flows: dict[Flow, tuple[_Conversation, Side]] = {}
        # Dicts, as sets that know their oldest member.
        self._open: dict[_Conversation, None] = {}
        self._closed: dict[_Conversation, None] = {}
        self._stuck: dict[_Conversation, None] = {}
        self._servers: dict[tuple[bytes, int], None] = {}
        self._held = 0
        self._out: list[Line] = []

    def lines(self, segments: Iterable[Segment]) -> Iterator[Line]:
        return itertools.chain.from_iterable(self._runs_until_damage(segments))

    def _runs_until_damage(self, segments: Iterable[Segment]) -> Iterator[list[Line]]:
        try:
            for lines in self._runs(segments):
                yield lines
                lines.clear()
        except UsageError:
            yield self._out  # all that lies before the damage
            raise

    def _runs(self, segments: Iterable[Segment]) -> Iterator[list[Line]]:
        """Many lines at a time: the reader is a fifth faster when it keeps to one job a while."""
        out, flows, port, expired = self._out, self._flows, self._source.port, 0.0
        room = _RUN_BYTES
        for time, flow, seq, ack, flags, data, size in segments:
            if port and port != flow[1] and port != flow[3]:
                continue
            found = flows.get(flow)
            if not found or flags & TH_SYN:
                found = self._meet(found, time, flow, seq, ack, flags, size)
            if found:
                conversation, sender = found
                if not flow[4]:
                    self._add_datagram(conversation, sender, time, data, size)
                elif not (tcp := conversation.tcp).is_closed:
                    held = tcp.held
                    tcp.add(sender, time, seq, ack, flags, data, size)
                    if held or tcp.held or tcp.is_closed:
                        self._account(conversation, held)
            if self._stuck and (abs(time - expired) > _EXPIRY_SECONDS or self._held > HELD_BYTES):
                self._expire(expired := time)
            if (room := room - size - _BOOKKEEPING) < 0:
                room = _RUN_BYTES
                yield out
        for conversation in self._open:
            conversation.tcp.finish()
        yield out

    def _meet(
        self,
        found: tuple[_Conversation, Side] | None,
        time: float,
        flow: Flow,
        seq: int,
        ack: int,
        flags: int,
        size: int,
    ) -> tuple[_Conversation, Side] | None:
        """The conversation of a SYN or of an unknown flow: a new one, unless it is a repeat."""
        if found:
            conversation, sender = found
            is_its_own = conversation.tcp.streams[sender].origin in (None, seq + 1)
            if is_its_own and (flags & TH_ACK or not conversation.tcp.is_closed):
                return found
            self._close(conversation, "its ports were used again")
        is_tcp = flow[4]
        if is_tcp and not (size or flags & TH_SYN):
            return None
        from_client = not flags & TH_ACK if flags & TH_SYN else self._seems_from_client(flow)
        conversation = self._begin(flow if from_client else _reverse(flow), time)
        if flags & TH_SYN and not from_client:
            conversation.tcp.streams["client"].origin = (ack - 1 & 0xFFFFFFFF) + 1
        elif is_tcp and not flags & TH_SYN:
            self._source.warn(
                f"connection {conversation.number} began before the capture did; port "
                f"{conversation.flow[3]} is taken for its server (--port names another)"
            )
        return self._flows[flow]

    def _seems_from_client(self, flow: Flow) -> bool:
        def like_a_server(host: bytes, port: int) -> tuple[bool, ...]:
            is_known = (host, port) in self._servers
            is_ephemeral = port >= _FIRST_EPHEMERAL_PORT
            # Linux hands out odd ports to bind() and even ones to connect().
            was_bound = flow[4] and is_ephemeral and port % 2 == 1
            return port == self._source.port, is_known, port < 1024, not is_ephemeral, was_bound

        return like_a_server(*flow[2:4]) >= like_a_server(*flow[:2])

    def _begin(self, flow: Flow, time: float) -> _Conversation:
        if len(self._open) >= MOST_OPEN:
            reason = f"more than {MOST_OPEN:,} connections are open at once"
            self._source.warn(f"{self._source.path}: {reason}; the oldest are split")
            self._forget(self._close(next(iter(self._open)), reason))
        number = next(self._numbers)
        conversation = _Conversation(flow, number, Reassembly(number, time, self._out))
        self._open[conversation] = self._servers[flow[2:4]] = None
        if len(self._servers) > MOST_OPEN:
            del self._servers[next(iter(self._servers))]
        self._flows[_reverse(flow)] = conversation, "server"
        self._flows[flow] = conversation, "client"
        line = Line(time, number, event="open", transport="tcp" if flow[4] else "udp")
        line.client, line.server = _address(*flow[:2]), _address(*flow[2:4])
        self._out.append(line)
        return conversation

    def _add_datagram(
        self, conversation: _Conversation, sender: Side, time: float, data: bytes, size: int
    ) -> None:
        self._out.append(line := Payload(time, conversation.number, sender, arrived=data))
        if len(data) < size:
            line.kind = "partial"
            self._out.append(gap(time, conversation.number, sender, size - len(data)))

    def _expire(self, now: float) -> None:
        room = HELD_BYTES // 2 if self._held > HELD_BYTES else HELD_BYTES
        for conversation in list(self._stuck):
            held = conversation.tcp.held
            conversation.tcp.expire(float("inf") if self._held > room else now)
            self._account(conversation, held)

    def _close(self, conversation: _Conversation, reason: str) -> _Conversation:
        held = conversation.tcp.held
        conversation.tcp.close(reason)
        self._account(conversation, held)
        return conversation

    def _account(self, conversation: _Conversation, held_before: int) -> None:
        self._held += conversation.tcp.held - held_before
        if conversation.tcp.held:
            self._stuck[conversation] = None
        else:
            self._stuck.pop(conversation, None)
        if conversation.tcp.is_closed and conversation in self._open:
            self._closed[conversation] = self._open.pop(conversation)
            if len(self._closed) > _MOST_CLOSED:
                self._forget(next(iter(self._closed)))

    def _forget(self, conversation: _Conversation) -> None:
        del self._closed[conversation]
        for flow in conversation.flow, _reverse(conversation.flow):
            if self._flows.get(flow, (None,))[0] is conversation:
                del self._flows[flow]


def _reverse(flow: Flow) -> Flow:
    return flow[2], flow[3], flow[0], flow[1], flow[4]


def _address(host: bytes, port: int) -> str:
    return str(Address(_host(host), port))


@functools.lru_cache(1024)
def _host(packed: bytes) -> str:
    return str(ipaddress.ip_address(packed))
