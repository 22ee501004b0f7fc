"""Sorting segments into connections, and telling each one's client from its server."""

import ipaddress
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dpkt.tcp import TH_ACK, TH_SYN

from ...address import Address
from ...grammar import Side
from ..line import Line, gap
from ..source import Source
from .reassembly import Reassembly
from .segments import Flow, Segment

MOST_OPEN = 20_000
HELD_BYTES = 32 << 20
"""How much may wait for missing segments, in all connections together."""
_MOST_CLOSED = 2048  # remembered, so that a late retransmission does not seem a new connection
_FIRST_EPHEMERAL_PORT = 32768
_EXPIRY_SECONDS = 0.5


@dataclass(eq=False)
class _TrackedFlow:
    flow: Flow
    """From the client."""
    number: int
    tcp: Reassembly


class Conversations:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._numbers = itertools.count(1)
        self._flows: dict[Flow, tuple[_TrackedFlow, Side]] = {}
        # Dicts, as sets that know their oldest member.
        self._open: dict[_TrackedFlow, None] = {}
        self._closed: dict[_TrackedFlow, None] = {}
        self._stuck: dict[_TrackedFlow, None] = {}
        self._servers: dict[tuple[bytes, int], None] = {}
        self._held = 0
        self._out: list[Line] = []

    def lines(self, segments: Iterable[Segment]) -> Iterator[Line]:
        port, last_expiry = self._source.port, 0.0
        for segment in segments:
            if port and port not in (segment.flow.source_port, segment.flow.target_port):
                continue
            self._add(segment)
            is_due = abs(segment.time - last_expiry) > _EXPIRY_SECONDS
            if self._stuck and (is_due or self._held > HELD_BYTES):
                last_expiry = segment.time
                self._expire(segment.time)
            yield from self._out
            self._out.clear()
        for conversation in self._open:
            conversation.tcp.finish()
        yield from self._out

    def _add(self, segment: Segment) -> None:
        found = self._find(segment)
        if found is None:
            return
        conversation, sender = found
        tcp = conversation.tcp
        if not segment.flow.is_tcp:
            self._add_datagram(conversation, sender, segment)
        elif not tcp.is_closed:
            held = tcp.held
            tcp.add(sender, segment)
            self._account(conversation, held)
        elif tcp.has_new_bytes(sender, segment):
            self._source.left_out["segments that came after their connection had ended"] += 1

    def _find(self, segment: Segment) -> tuple[_TrackedFlow, Side] | None:
        """Its conversation and its sender. A SYN begins a new one, unless it is a repeat."""
        flow = segment.flow
        is_syn, is_ack = segment.flags & TH_SYN, segment.flags & TH_ACK
        if found := self._flows.get(flow):
            if not is_syn:
                return found
            conversation, sender = found
            is_its_own = conversation.tcp.streams[sender].origin in (None, segment.seq + 1)
            if is_its_own and (is_ack or not conversation.tcp.is_closed):
                return found
            self._close(conversation, "its ports were used again")
        if flow.is_tcp and not (segment.size or is_syn):
            return None
        from_client = not is_ack if is_syn else self._seems_from_client(flow)
        conversation = self._begin(flow if from_client else flow.reversed(), segment.time)
        if is_syn and not from_client:
            conversation.tcp.streams["client"].origin = (segment.ack - 1 & 0xFFFFFFFF) + 1
        elif flow.is_tcp and not is_syn:
            self._source.warn(
                f"connection {conversation.number} began before the capture did; port "
                f"{conversation.flow.target_port} is taken for its server (--port names another)"
            )
        return self._flows[flow]

    def _seems_from_client(self, flow: Flow) -> bool:
        def like_a_server(host: bytes, port: int) -> tuple[bool, ...]:
            is_known = (host, port) in self._servers
            is_ephemeral = port >= _FIRST_EPHEMERAL_PORT
            # Linux hands out odd ports to bind() and even ones to connect().
            was_bound = flow.is_tcp and is_ephemeral and port % 2 == 1
            return port == self._source.port, is_known, port < 1024, not is_ephemeral, was_bound

        target = like_a_server(flow.target, flow.target_port)
        return target >= like_a_server(flow.source, flow.source_port)

    def _begin(self, flow: Flow, time: float) -> _TrackedFlow:
        if len(self._open) >= MOST_OPEN:
            reason = f"more than {MOST_OPEN:,} connections are open at once"
            self._source.warn(f"{self._source.path}: {reason}; the oldest are split")
            self._forget(self._close(next(iter(self._open)), reason))
        number = next(self._numbers)
        conversation = _TrackedFlow(flow, number, Reassembly(number, time, self._out))
        self._open[conversation] = self._servers[flow.target, flow.target_port] = None
        if len(self._servers) > MOST_OPEN:
            del self._servers[next(iter(self._servers))]
        self._flows[flow.reversed()] = conversation, "server"
        self._flows[flow] = conversation, "client"
        line = Line(time, number, event="open", transport="tcp" if flow.is_tcp else "udp")
        line.client = _address(flow.source, flow.source_port)
        line.server = _address(flow.target, flow.target_port)
        self._out.append(line)
        return conversation

    def _add_datagram(self, conversation: _TrackedFlow, sender: Side, datagram: Segment) -> None:
        line = Line(datagram.time, conversation.number, sender, hex=datagram.data.hex())
        self._out.append(line)
        if missing := datagram.size - len(datagram.data):
            line.kind = "partial"
            self._out.append(gap(datagram.time, conversation.number, sender, missing))

    def _expire(self, now: float) -> None:
        room = HELD_BYTES // 2 if self._held > HELD_BYTES else HELD_BYTES
        for conversation in list(self._stuck):
            held = conversation.tcp.held
            conversation.tcp.expire(float("inf") if self._held > room else now)
            self._account(conversation, held)

    def _close(self, conversation: _TrackedFlow, reason: str) -> _TrackedFlow:
        held = conversation.tcp.held
        conversation.tcp.close(reason)
        self._account(conversation, held)
        return conversation

    def _account(self, conversation: _TrackedFlow, held_before: int) -> None:
        self._held += conversation.tcp.held - held_before
        if conversation.tcp.held:
            self._stuck[conversation] = None
        else:
            self._stuck.pop(conversation, None)
        if conversation.tcp.is_closed and conversation in self._open:
            self._closed[conversation] = self._open.pop(conversation)
            if len(self._closed) > _MOST_CLOSED:
                self._forget(next(iter(self._closed)))

    def _forget(self, conversation: _TrackedFlow) -> None:
        del self._closed[conversation]
        for flow in conversation.flow, conversation.flow.reversed():
            if self._flows.get(flow, (None,))[0] is conversation:
                del self._flows[flow]


def _address(host: bytes, port: int) -> str:
    return str(Address(str(ipaddress.ip_address(host)), port))
