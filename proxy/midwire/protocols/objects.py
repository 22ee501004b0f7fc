"""Protocols whose messages are JSON, msgpack or CBOR values, named as in `lines`."""

from construct import Struct

from midwire.grammar import AsField, Cbor, Json, MsgPack, Protocol, define

from . import lines


def json(framing: str = "line") -> Protocol:
    """JSON values; a line each, or see --framing"""
    return _protocol(Json, framing)


def msgpack(framing: str = "none") -> Protocol:
    """msgpack values; one after another, or see --framing"""
    return _protocol(MsgPack, framing)


def cbor(framing: str = "none") -> Protocol:
    """CBOR values; one after another, or see --framing"""
    return _protocol(Cbor, framing)


def _protocol(format: type[Json | MsgPack | Cbor], framing: str) -> Protocol:
    messages = {"object": format(Struct()), "value": AsField("value", format())}
    from_text = lines.protocol.from_text if framing == "line" else None
    return define(messages, framing=framing, named_by=lines.NAME_KEYS, from_text=from_text)
