"""The conversations of `shop`, as Socket.IO events on a WebSocket."""

import dataclasses
import json

from websockets.frames import Opcode

from tests.bench.scripts import shop
from tests.bench.traffic import Exchange
from tests.bench.wires import WebSocket


def as_event(message):
    fields = json.loads(message)
    return b"42" + json.dumps([fields.pop("type"), fields], separators=(",", ":")).encode()


def converted(model):
    def convert(exchange):
        return Exchange(*(each and as_event(each) for each in exchange))

    return dataclasses.replace(
        model,
        wire=WebSocket(Opcode.TEXT),
        greeting=convert(model.greeting),
        exchanges=list(map(convert, model.exchanges)),
        farewell=convert(model.farewell),
    )


def script():
    return converted(shop.script("json"))


def large_script(contents):
    return converted(shop.large_script("json", contents))
