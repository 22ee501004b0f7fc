from construct import Struct

from midwire.grammar import Datagram, define
from midwire.grammar.internals import outermost_context
from midwire.grammar.interpreter.streaming import GrammarFraming
from midwire.grammar.interpreter.translate import Translator


def grammar(*fields, **options):
    return define({"m": Struct(*fields)}, framing=Datagram(), **options).types[0].grammar


def cut(construct, data):
    """How many bytes must arrive, one by one, before a message is cut. It must be all of them."""
    context = outermost_context({}, parsing=True)
    framing = GrammarFraming(Translator()(construct).outline(), None, lambda: context, None)
    buffer, searched, size = bytearray(), 0, 1
    for byte in data:
        buffer.append(byte)
        if len(buffer) >= size:
            size, searched = framing.size_at(buffer, 0, searched), len(buffer)
            if size <= len(buffer):
                assert size == len(buffer), "it waited for bytes of the next message"
                return size
    return None
