"""A small game: five messages, each after a two-byte length."""

from construct import (
    Byte,
    Enum,
    Flag,
    Int16sb,
    Int16ub,
    Int32ub,
    PascalString,
    PrefixedArray,
    Struct,
    Switch,
    this,
)

from midwire.grammar import LengthPrefix, define

Text = PascalString(Byte, "utf8")
Score = Struct("player" / Byte, "points" / Int32ub)

Packet = Struct(
    "type" / Enum(Byte, login=1, welcome=2, move=3, chat=4, scores=5),
    "body" / Switch(this.type, {
        "login": Struct("name" / Text, "password" / Text),
        "welcome": Struct("player" / Byte, "lives" / Byte),
        "move": Struct("x" / Int16sb, "y" / Int16sb, "running" / Flag),
        "chat": Struct("text" / Text),
        "scores": Struct("table" / PrefixedArray(Byte, Score)),
    }),
)  # fmt: skip

protocol = define(Packet, framing=LengthPrefix(Int16ub))
