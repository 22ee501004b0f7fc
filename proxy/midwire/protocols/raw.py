"""Bytes as they come, over TCP, TLS, UDP or WebSocket"""

from construct import GreedyBytes, Struct

from midwire import Fields
from midwire.grammar import Framing, define

__all__ = ["Data", "summary"]

_SHOWN_BYTES = 256

Data = Struct("data" / GreedyBytes * "The bytes as they came.")


def summary(fields: Fields) -> str:
    data = fields["data"]
    if not isinstance(data, bytes):  # hidden
        return f"data={data!r}"
    more = "..." if len(data) > _SHOWN_BYTES else ""
    return f"({len(data):,} B) {repr(data[:_SHOWN_BYTES]).removeprefix('b')}{more}"


protocol = define(
    {"data": Data * "What one read or one datagram brought."},
    framing=Framing(),
    summaries={"data": summary},
)
