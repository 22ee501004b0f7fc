"""The conversation of `orders` in each format, and a quote of 1 MiB."""

import dataclasses
import json
from pathlib import Path

import cbor2
import msgpack

from midwire.grammar import Protobuf
from tests.bench.scripts import orders
from tests.bench.traffic import Exchange
from tests.bench.wires import Delimited

SCHEMA = Path(__file__).with_name("shop.proto")


class Prefixed(Delimited):
    """Each message follows its size, in four bytes."""

    def frame(self, payload, from_client):
        return len(payload).to_bytes(4) + payload

    def cut(self, data):
        payloads, at = [], 0
        while (end := at + 4 + int.from_bytes(data[at : at + 4])) <= len(data):
            payloads.append(data[at + 4 : end])
            at = end
        return payloads, data[at:]


def as_protobuf(fields):
    body = {key: value for key, value in fields.items() if key != "type"}
    return Protobuf(SCHEMA).encode({fields["type"]: body | {"seq": body["seq"] + 1}})


def as_words(fields):
    """`QUOTE 995 seq=7 ...`"""
    price = [fields["price"]] if "price" in fields else []
    rest = [f"{key}={value}" for key, value in fields.items() if key not in ("type", "price")]
    return " ".join(map(str, [fields["type"].upper(), *price, *rest])).encode()


ENCODERS = {
    "json": lambda fields: json.dumps(fields, separators=(",", ":")).encode(),
    "msgpack": msgpack.packb,
    "cbor": cbor2.dumps,
    "protobuf": as_protobuf,
    "words": as_words,
}


def script(format):
    def convert(exchange):
        return Exchange(*(each and ENCODERS[format](json.loads(each)) for each in exchange))

    model = orders.script(Prefixed(b""))
    return dataclasses.replace(
        model,
        greeting=convert(model.greeting),
        exchanges=list(map(convert, model.exchanges)),
        farewell=convert(model.farewell),
    )


def large_script(format, contents):
    """`contents` gives a quote's other fields from a count, which is scaled to fill 1 MiB."""
    encode = ENCODERS[format]
    quote = {"type": "quote", "seq": 0}
    count = 1000 * 2**20 // len(encode(quote | contents(1000)))
    reply, edited = (encode(quote | {"price": price} | contents(count)) for price in (995, 10))
    exchange = Exchange(encode({"type": "ask", "seq": 0}), reply, edited)
    return dataclasses.replace(script(format), exchanges=[exchange])


def rows(count):
    return {
        "rows": [{"item": f"sku-{n % 9000 + 1000}", "count": 3, "depot": 17} for n in range(count)]
    }


def text(count):
    """With every letter, since the search for secrets is quicker where some are missing."""
    return {"text": "the quick brown fox jumps over the lazy dog " * count}


def trees(count):
    tree = {"count": 1}
    for _ in range(24):
        tree = {"part": tree}
    return {"rows": [tree] * count}
