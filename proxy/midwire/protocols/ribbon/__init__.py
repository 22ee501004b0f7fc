"""Ribbon, the protocol of TETR.IO 4.2.0 to 6.2.0: tagged msgpack over WebSocket."""

from collections.abc import Sequence
from typing import Any

from midwire import Connection, Message, Protocol
from midwire.grammar import Codec, MessageType, Picture, Side

from . import pictures
from .codec import NAME, RibbonCodec
from .commands import COMMANDS
from .naming import command_named


class Ribbon(Protocol):
    name = NAME
    doc = "TETR.IO's protocol up to 6.2.0: tagged msgpack over WebSocket"
    transport = "websocket"
    types = COMMANDS
    open = True
    secret_keys = ("tokenid", "resume", "resumetoken", "socketid")

    def codec(self, connection: Connection) -> Codec:
        return RibbonCodec(connection)

    def type_named(self, name: str, sender: Side) -> MessageType:
        return command_named(name, sender)

    def from_text(self, text: str) -> bytes | None:
        return text.strip().encode() if text.lstrip().startswith("{") else None

    def follow(self, scene: Any, message: Message) -> Any:
        return pictures.follow(scene, message)

    def draw(self, scene: Any, message: Message) -> Sequence[Picture]:
        return list(pictures.draw(scene, message))


protocol = Ribbon()
