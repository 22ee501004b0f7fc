"""Protocols whose messages are JSON, msgpack or CBOR values, named as in `lines`."""

from collections.abc import Callable

from construct import Struct

from midwire.grammar import AsField, Format, Json, Protocol, define

from . import lines


def json(framing: str = "line") -> Protocol:
    """JSON values; a line each, or see --framing"""
    return _protocol(Json, framing)


def msgpack(framing: str = "none") -> Protocol:
    """msgpack values; one after another, or see --framing"""
    from midwire.grammar import MsgPack  # each is loaded only when used

    return _protocol(MsgPack, framing)


def cbor(framing: str = "none") -> Protocol:
    """CBOR values; one after another, or see --framing"""
    from midwire.grammar import Cbor

    return _protocol(Cbor, framing)


def _protocol(format: Callable[..., Format], framing: str) -> Protocol:
    messages = {"object": format(Struct()), "value": AsField("value", format())}
    from_text = lines.protocol.from_text if framing == "line" else None
    return define(messages, framing=framing, named_by=lines.NAME_KEYS, from_text=from_text)
