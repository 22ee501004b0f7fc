"""Saying which `--framing` would fit, when a stream does not fit the one that was chosen."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from loguru import logger

from ..errors import FramingError, UsageError
from ..grammar import FRAMINGS, SIDES, Framing, Protocol, Side, SizeHeader
from ..pipeline.connection import Connection
from ..pipeline.message import Item, Message
from ..pipeline.pipeline import Pipeline
from ..pipeline.plugin import Plugin
from ..transports import Framer

SAMPLE_BYTES = 1 << 16
_MOST_STREAMS = 64
_MOST_MESSAGES = 200
_MOST_TRIALS = 32
_SIGNS = ("waiting", "error", "opaque")
_SWITCHES = ("starttls", "switch")


@dataclass
class _StreamStart:
    data: bytearray = field(default_factory=bytearray)
    messages: int = 0


class FramingAdvisor(Plugin):
    """Keeps the start of the first few streams, and tries the other framings on one in trouble.

    `with_framing` gives the protocol as it would be under another.
    """

    name = "framing"

    def __init__(self, with_framing: Callable[[str], Protocol]) -> None:
        self._with_framing = with_framing
        self._starts: dict[tuple[int, Side], _StreamStart] = {}
        self._trials = _MOST_TRIALS

    def observe(self, items: Sequence[Item]) -> None:
        troubled: dict[tuple[Connection, Side], None] = {}
        if not self._trials:
            return
        for item in items:
            connection = item.connection
            if item.kind in _SWITCHES:  # what follows says nothing of the framing
                self._stop_watching(connection)
            elif not connection.keeps_boundaries:
                for sender in [item.sender] if item.sender else SIDES:
                    if self._is_trouble(item, sender):
                        troubled[connection, sender] = None
        for connection, sender in troubled:
            start = self._starts[connection.id, sender]
            unread = connection.unread(sender) if start.messages < _MOST_MESSAGES else b""
            self.advise(connection.pipeline.protocol, sender, bytes(start.data) + unread)

    def _stop_watching(self, connection: Connection) -> None:
        for sender in SIDES:
            key = connection.id, sender
            if key in self._starts or len(self._starts) < _MOST_STREAMS:
                self._starts[key] = _StreamStart(messages=_MOST_MESSAGES)

    def _is_trouble(self, item: Item, sender: Side) -> bool:
        key = item.connection.id, sender
        start = self._starts.get(key)
        if start is None:
            if len(self._starts) == _MOST_STREAMS:
                return False
            start = self._starts[key] = _StreamStart()
        if start.messages >= _MOST_MESSAGES:
            return False
        if not isinstance(item, Message):
            if item.kind == "opaque":
                start.data += item.data[: SAMPLE_BYTES - len(start.data)]
            return item.kind in _SIGNS
        if item.injected:
            return False
        is_in_sample = len(start.data) < SAMPLE_BYTES
        start.data += item.original[: SAMPLE_BYTES - len(start.data)]
        start.messages += 1
        return is_in_sample and not item.changes and bool(item.error)

    def advise(self, protocol: Protocol, sender: Side, *starts: bytes) -> None:
        """Warn, once in a run, if a stream would fit another framing. It has one of `starts`."""
        samples = [start[:SAMPLE_BYTES] for start in starts if start]
        if not (samples and self._trials):
            return
        self._trials -= 1
        if _fits(protocol, None, sender, samples[0]):
            return
        fitting = []
        for name, framing in FRAMINGS.items():
            with suppress(UsageError):
                other = self._with_framing(name)
                fits = (_fits(other, framing, sender, sample) for sample in samples)
                if not other.unframed and any(fits):
                    fitting.append(f"--framing {name}")
        if fitting:
            self._trials = 0
            logger.warning("what the {} sends would fit {}", sender, " or ".join(fitting))


def _fits(protocol: Protocol, named: Framing | None, sender: Side, data: bytes) -> bool:
    """Whether it cuts `data` into messages that decode. Only a full sample may end inside one."""
    pipeline = Pipeline(protocol)
    connection = pipeline.new_connection(transport="tcp")
    if protocol.unframed:  # so the whole is one message
        return not connection.read(sender, "binary", data, 0).error
    framing = connection.codec.framing(sender)
    if type(framing) is Framing:
        return False
    framer = Framer(framing, pipeline.options.max_message_size)
    framer.receive(data)
    empty = filled = 0
    try:
        while packet := framer.next_packet():
            item = pipeline.read(connection, sender, *packet, 0)
            if isinstance(item, Message) and item.error:
                return False
            if isinstance(named, SizeHeader) and named.body_start(item.data) == len(item.data):
                empty += 1
            else:
                filled += 1
    except FramingError:
        return False
    # The zeros at the front of a wider length read as empty messages.
    return filled > empty and (len(data) == SAMPLE_BYTES or not framer.buffered)
