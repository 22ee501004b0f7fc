"""A `Buffer` is a batch of one: the bytes of a packet, as a list of integers."""

from contextlib import suppress

from midwire import DecodeError, Fields


def split(fields: Fields) -> list[bytes]:
    data = fields.get("data")
    if data and type(data) is list:
        with suppress(TypeError, ValueError):
            return [bytes(data)]
    raise DecodeError("should list the bytes of a packet", "data")


def join(fields: Fields, parts: list[bytes]) -> Fields:
    return fields | {"data": list(parts[0])}
