"""Recognising a TLS ClientHello, and reading what it asks for. OpenSSL is not loaded for this.

Two bytes do not tell TLS from a message that happens to begin with 0x16 0x03. So the first eleven
must all fit: a record's head, a ClientHello's head, lengths that agree, and a version (RFC 8446,
sections 4.1.2 and 5.1).
"""

import enum
from typing import NamedTuple

import construct as c

MAX_HELLO = 1 << 16
ALERT, HANDSHAKE = 0x15, 0x16
RECORD_TYPES = frozenset({ALERT, HANDSHAKE})
"""What a packet layer tests a message's first byte against, before it asks its `TlsWatch`."""
TELLING_BYTES = 11

_RECORD_HEAD = 5
_MESSAGE_HEAD = 4
_LARGEST_RECORD = 1 << 14
_SMALLEST_HELLO = 41
_FITTING_BYTES = {0: [HANDSHAKE], 1: [3], 2: range(5), 5: [1], 9: [3], 10: range(5)}
_MALFORMED = "its TLS ClientHello is malformed"

_SERVER_NAME, _ALPN = 0, 16
_Extension = c.Struct("type" / c.Int16ub, "data" / c.Prefixed(c.Int16ub, c.GreedyBytes))
_ClientHello = c.Struct(
    "version" / c.Int16ub,
    "random" / c.Bytes(32),
    "session" / c.Prefixed(c.Byte, c.GreedyBytes),
    "ciphers" / c.Prefixed(c.Int16ub, c.GreedyBytes),
    "compressions" / c.Prefixed(c.Byte, c.GreedyBytes),
    "extensions" / c.Optional(c.Prefixed(c.Int16ub, c.GreedyRange(_Extension))),
)
_HostName = c.FocusedSeq("name", c.Int16ub, c.Byte, "name" / c.PascalString(c.Int16ub, "ascii"))
_Protocols = c.Prefixed(c.Int16ub, c.GreedyRange(c.Prefixed(c.Byte, c.GreedyBytes)))


def may_be_hello(start: bytes | bytearray) -> bool:
    """Whether `start` begins a ClientHello; or, if short of `TELLING_BYTES`, still might."""
    for offset, fitting in _FITTING_BYTES.items():
        if offset < len(start) and start[offset] not in fitting:
            return False
    if len(start) < TELLING_BYTES:
        return True
    record, hello = int.from_bytes(start[3:5]), int.from_bytes(start[6:9])
    return hello >= _SMALLEST_HELLO and TELLING_BYTES - _RECORD_HEAD <= record <= hello + 4


class Watching(enum.Enum):
    NOTHING = enum.auto()
    HELLO = enum.auto()
    HELLO_PATIENTLY = enum.auto()
    """Bytes that are too few to tell are held for a moment, once, so that no message pays twice."""
    ANSWER = enum.auto()
    """The peer was sent a ClientHello, so any record is its answer."""


class TlsWatch:
    """Looks out for TLS on behalf of one packet layer, wherever a message should begin.

    It is idle until it is told what to watch for.
    """

    watching = Watching.NOTHING
    is_holding = False

    def claims(self, data: bytes | bytearray, start: int) -> bool:
        """Whether the bytes at `start` are no message. If so, `packet` is the layer's next."""
        self.is_holding = False
        if self.watching is Watching.ANSWER:
            return data[start] in RECORD_TYPES
        head = data[start : start + TELLING_BYTES]
        if self.watching is Watching.NOTHING or not may_be_hello(head):
            return False
        if len(head) == TELLING_BYTES:
            return True
        self.is_holding = self.watching is Watching.HELLO_PATIENTLY
        return self.is_holding

    def packet(self) -> tuple[str, bytes] | None:
        """The bytes stay in the layer, for whoever is given the `tls` packet."""
        if self.is_holding:
            return None
        self.watching = Watching.NOTHING
        return "tls", b""

    def release(self) -> bool:
        """Stop holding bytes. False if none were held."""
        if not self.is_holding:
            return False
        self.is_holding, self.watching = False, Watching.HELLO
        return True


class Hello(NamedTuple):
    data: bytes
    """All that the client has sent, from the first record on."""
    name: str = ""
    protocols: tuple[str, ...] = ()
    """Those that it offers by ALPN."""


class HelloReader:
    """Puts a ClientHello together from its records."""

    def __init__(self) -> None:
        self._data, self._message = bytearray(), bytearray()
        self._next_record = 0

    def feed(self, data: bytes) -> Hello | None:
        """None if more bytes are needed. Raises ConnectionError."""
        self._data += data
        if self._data and self._data[0] != HANDSHAKE:
            raise ConnectionError("TLS failed: the other side does not speak it")
        while fragment := self._take_record():
            message = self._message
            message += fragment
            end = _MESSAGE_HEAD + int.from_bytes(message[1:_MESSAGE_HEAD])
            if len(message) >= end:
                return _parse(bytes(self._data), bytes(message[_MESSAGE_HEAD:end]))
            if max(end, self._next_record) > MAX_HELLO:
                raise ConnectionError(f"its TLS ClientHello is larger than {MAX_HELLO:,} bytes")
        return None

    def _take_record(self) -> bytearray | None:
        start = self._next_record + _RECORD_HEAD
        head = self._data[self._next_record : start]
        if len(head) < _RECORD_HEAD:
            return None
        size = int.from_bytes(head[3:])
        if head[0] != HANDSHAKE or not 0 < size <= _LARGEST_RECORD:
            raise ConnectionError(_MALFORMED)
        if len(self._data) < start + size:
            return None
        self._next_record = start + size
        return self._data[start : start + size]


def _parse(data: bytes, body: bytes) -> Hello:
    try:
        extensions = {each.type: each.data for each in _ClientHello.parse(body).extensions or ()}
        name = _HostName.parse(extensions[_SERVER_NAME]) if _SERVER_NAME in extensions else ""
        offered = _Protocols.parse(extensions[_ALPN]) if _ALPN in extensions else ()
    except (c.ConstructError, UnicodeError):
        raise ConnectionError(_MALFORMED) from None
    # Python's `ssl` can pass on no other protocol names.
    return Hello(data, name, tuple(each.decode() for each in offered if each and each.isascii()))
