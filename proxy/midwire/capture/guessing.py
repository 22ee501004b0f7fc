"""Which protocol a file holds, when neither it nor the user says."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice

from ..errors import UsageError
from ..grammar import SIDES, Protocol
from ..loading.installed import known_options, load_protocol, protocol_names
from ..loading.protocol_options import flag
from ..pipeline.message import Event, Item, Message
from ..pipeline.pipeline import Pipeline
from .deserializer import Deserializer
from .line import Line

ANY_BYTES, ANY_LINES, ANY_WEBSOCKET = "raw", "lines", "websocket"
"""These take anything, so that their decoding a file says nothing about it."""

_LINES_READ = 2000
_LINES_A_CONNECTION = 40
_SAMPLE_BYTES = 1 << 20
_FIT = 0.6
_NONSENSE = b"Lorem ipsum: 1\r\n"


def guess(lines: Iterable[Line]) -> tuple[Protocol, bool]:
    """The installed protocol that best fits the first lines, and whether any really does."""
    sample = _sample(lines)
    best, best_score = None, 0
    for name in protocol_names():
        with suppress(UsageError):  # one that does not load is told of when it is asked for
            if name not in (ANY_LINES, ANY_WEBSOCKET, ANY_BYTES) and not known_options(name):
                protocol = load_protocol(name)
                if (score := _score(protocol, sample)) > best_score:
                    best, best_score = protocol, score
    if best:
        return best, True
    is_websocket = any(line.transport == "websocket" for line in sample) or any(
        isinstance(item, Event) and item.kind == "response" and item.data[8:12] == b" 101"
        for item in _items(load_protocol(ANY_WEBSOCKET), sample)
    )
    return load_protocol(ANY_WEBSOCKET if is_websocket else ANY_BYTES), False


def only_protocol_with(options: Collection[str]) -> str:
    """The name of the one installed protocol that takes all of `options`. Raises UsageError."""
    names = []
    for name in protocol_names():
        with suppress(UsageError):
            if set(options) <= set(known_options(name)):
                names.append(name)
    if len(names) != 1:
        choices = f", one of: {', '.join(names)}" if names else ""
        raise UsageError(f"{' and '.join(map(flag, options))} needs --protocol{choices}")
    return names[0]


def _sample(lines: Iterable[Line]) -> list[Line]:
    sample, room = [], _SAMPLE_BYTES
    taken: Counter[int] = Counter()
    try:
        for line in islice(lines, _LINES_READ):
            taken[line.conn] += 1
            if taken[line.conn] <= _LINES_A_CONNECTION and room > 0:
                sample.append(line)
                room -= len(line.arrived)
    except (UsageError, ValueError):  # damage further on is told when the reading gets there
        if not sample:
            raise
    return sample


def _items(protocol: Protocol, sample: list[Line]) -> list[Item]:
    deserializer = Deserializer(Pipeline(protocol), lambda _: None, recut=True, same_protocol=False)
    items: list[Item] = []
    with suppress(ValueError):
        for item in deserializer.items(sample):
            items += getattr(item, "parts", ()) or (item,)
    return items


def _catch_all_names(protocol: Protocol) -> set[str]:
    """Those that it gives to any line of text, and that therefore prove nothing."""
    lines = [Line(conn=1, sender=side, hex=_NONSENSE.hex()) for side in SIDES]
    return {item.name for item in _items(protocol, lines) if isinstance(item, Message)}


def _score(protocol: Protocol, sample: list[Line]) -> int:
    """How many messages it knows, in the connections where it knows most."""
    names = {type.name for type in protocol.types} - _catch_all_names(protocol)
    known: Counter[int] = Counter()
    seen: Counter[int] = Counter()
    for item in _items(protocol, sample):
        if isinstance(item, Message) and item.kind != "partial":
            seen[item.connection.id] += 1
            known[item.connection.id] += item.name in names and not item.error
    return sum(count for number, count in known.items() if count >= _FIT * seen[number])
