"""RESP2, the protocol of Redis."""

import construct as c
from construct import Bytes, Const, If, Struct, this

from midwire.grammar import Secret, define
from midwire.grammar.text import Decimal, Delimited, Rest

END = b"\r\n"
Number, Text = Delimited(Decimal(), END), Delimited(Rest(), END)


def word(content):
    return c.FocusedSeq("word", Const(b"$"), "word" / c.Prefixed(Number, content), Const(END))


def is_login(this):
    return this.name.upper() in ("AUTH", "HELLO")


Args = c.Array(this.count - 1, word(c.GreedyBytes))
Command = Struct(
    Const(b"*"),
    "count" / Number,
    "name" / word(c.GreedyString("utf8")),
    "login" / If(is_login, Secret(Args)),
    "args" / If(lambda this: not is_login(this), Args),
)

is_there = this.size >= 0  # a size of -1 is null
Status, Error, Integer = Struct("text" / Text), Struct("text" / Text), Struct("value" / Number)
Bulk = Struct("size" / Number, "value" / If(is_there, Bytes(this.size)), If(is_there, Const(END)))
Item = c.LazyBound(lambda: Reply)
List = Struct("size" / Number, "items" / If(is_there, c.Array(this.size, Item)))

bodies = {b"+": Status, b"-": Error, b":": Integer, b"$": Bulk, b"*": List}
Reply = Struct("type" / Bytes(1), "body" / c.Switch(this.type, bodies))

protocol = define(client=Command, server=Reply)
