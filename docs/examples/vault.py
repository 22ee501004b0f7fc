"""Lines that are plain at first, then compressed, and then enciphered too."""

from itertools import count

from midwire.grammar import Delimiter, Transform, Zlib, define
from midwire.grammar.text import Decimal, Words

Hello, Welcome = Words("HELLO"), Words("WELCOME")
Key, Keyed = Words("KEY", "start" / Decimal(0, 255)), Words("KEYED", "start" / Decimal(0, 255))
Put, Total = Words("PUT", "coins" / Decimal(0, 9999)), Words("TOTAL", "coins" / Decimal(0))

protocol = define(
    client=[Hello, Key, Put], server=[Welcome, Keyed, Total], framing=Delimiter(b"\n")
)


class Xor(Transform):
    def __init__(self, start):
        self.reading, self.writing = count(start), count(start)

    def decode(self, data):
        return bytes(byte ^ next(self.reading) % 256 for byte in data)

    def encode(self, data):
        return bytes(byte ^ next(self.writing) % 256 for byte in data)


@protocol.switch_after("hello")
@protocol.switch_after("welcome")
def compress(message):
    message.connection.add_transform(message.sender, Zlib())


@protocol.switch_after("key")
@protocol.switch_after("keyed")
def encipher(message):
    cipher = Xor(message.view["start"])
    message.connection.add_transform(message.sender, cipher, outermost=True)
