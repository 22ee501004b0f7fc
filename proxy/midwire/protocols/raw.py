"""Bytes as they come, over TCP, TLS, UDP or WebSocket"""

from construct import GreedyBytes, Struct

from midwire import Fields
from midwire.grammar import Framing, Protocol, define

__all__ = ["Data", "summary"]

_SHOWN_BYTES = 256

Data = Struct("data" / GreedyBytes * "The bytes as they came.")


def summary(fields: Fields) -> str:
    data = fields["data"]
    if not isinstance(data, bytes):  # hidden
        return f"data={data!r}"
    more = "..." if len(data) > _SHOWN_BYTES else ""
    return f"({len(data):,} B) {repr(data[:_SHOWN_BYTES]).removeprefix('b')}{more}"


def framed(framing: str = "none") -> Protocol:
    is_as_read = framing.lower() == "none"
    meaning = "What one read or one datagram brought." if is_as_read else "One message."
    return define(
        {"data": Data * meaning},
        framing=Framing() if is_as_read else framing,
        summaries={"data": summary},
    )


protocol = framed()
