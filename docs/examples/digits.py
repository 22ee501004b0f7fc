"""A Redis command, whose count and lengths are in digits."""

from construct import Const, FocusedSeq, GreedyString, Prefixed, PrefixedArray, Struct

from midwire.grammar import define
from midwire.grammar.text import Decimal, Delimited

Size = Delimited(Decimal(0), b"\r\n")
Bulk = FocusedSeq(
    "text", Const(b"$"), "text" / Prefixed(Size, GreedyString("utf8")), Const(b"\r\n")
)
Command = Struct(Const(b"*"), "words" / PrefixedArray(Size, Bulk))

protocol = define(Command)
