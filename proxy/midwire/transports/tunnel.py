"""The opening in which a client names its server: SOCKS5, or HTTP's CONNECT. No I/O."""

import enum
import re
from collections.abc import Generator
from typing import Any

from siosocks.exceptions import SocksException
from siosocks.protocol import Socks5Server
from siosocks.sansio import SansIORW

from ..address import Address
from ..errors import FramingError, UsageError

MAX_HEAD = 1 << 16

_HOST = re.compile(r"[\w.:%-]{1,253}", re.ASCII)
_CONNECT = re.compile(rb"CONNECT ([!-~]{1,300}) HTTP/1\.[01]\r?\n")
_END_OF_HEAD = re.compile(rb"\n\r?\n")


class _Dialect(enum.Enum):
    SOCKS5 = enum.auto()
    CONNECT = enum.auto()


class TunnelOpening:
    """Give it bytes until `destination` is set, dial that, and then `grant` or `refuse`.

    After each call, send the client what `take_reply` gives.
    """

    def __init__(self) -> None:
        self.destination: Address | None = None
        self._dialect: _Dialect | None = None
        self._reply = b""
        self._head = bytearray()
        self._socks_io = SansIORW("latin-1")
        self._socks: Generator[dict[str, Any], Any, None] = Socks5Server(self._socks_io).run()

    def receive(self, data: bytes) -> None:
        """Raises FramingError."""
        if self._dialect is None:
            self._dialect = _dialect_of(data[0])
            next(self._socks)  # it asks to read
        if self._dialect is _Dialect.SOCKS5:
            self._advance(data)
        else:
            self._read_connect(data)

    def grant(self) -> bytes:
        """Returns what the client has already sent for its server."""
        if self._dialect is _Dialect.CONNECT:
            self._reply += b"HTTP/1.1 200 Connection established\r\n\r\n"
            return bytes(self._head)
        self._advance(None)
        early: bytes = self._socks_io.buffer
        return early

    def refuse(self, reason: str) -> None:
        if self._dialect is _Dialect.CONNECT:
            self._answer("502 Bad Gateway", reason)
        else:
            self._reply += self._socks.throw(OSError(reason))["data"]
            try:
                self._advance(None)
            except FramingError:  # as it ends after its reply
                return

    def take_reply(self) -> bytes:
        reply, self._reply = self._reply, b""
        return reply

    def _advance(self, data: bytes | None) -> None:
        """Run the library's generator until it waits for bytes, for the server, or no more."""
        try:
            step = self._socks.send(data)
            while step["method"] == "write":
                self._reply += step["data"]
                step = next(self._socks)
        except (SocksException, ValueError) as error:
            raise FramingError(f"its SOCKS5 opening is refused: {str(error).lower()}") from None
        if step["method"] == "connect":
            self.destination = _checked(step["host"], step["port"])

    def _read_connect(self, data: bytes) -> None:
        searched = max(0, len(self._head) - 2)
        self._head += data
        end = _END_OF_HEAD.search(self._head, searched, MAX_HEAD)
        if end is None:
            if len(self._head) >= MAX_HEAD:
                self._answer("431 Request Header Fields Too Large", "takes no head that large")
                raise FramingError(f"its HTTP head is larger than {MAX_HEAD:,} bytes")
            return
        request = _CONNECT.match(self._head)
        if request is None:
            self._answer("501 Not Implemented", "takes only CONNECT here, or SOCKS5")
            raise FramingError("its request is not a CONNECT; have it tunnel, or use SOCKS5")
        try:
            named = Address.parse(f"tcp://{request[1].decode()}")
        except UsageError:
            self._answer("400 Bad Request", "needs CONNECT HOST:PORT")
            raise FramingError("its CONNECT names no HOST:PORT") from None
        self.destination = _checked(named.host, named.port)
        del self._head[: end.end()]

    def _answer(self, status: str, reason: str) -> None:
        body = f"midwire {reason}\n".encode()
        head = f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
        self._reply += head.encode() + body


def _dialect_of(first_byte: int) -> _Dialect:
    if first_byte == 5:
        return _Dialect.SOCKS5
    if bytes([first_byte]).isupper():
        return _Dialect.CONNECT
    spoken = "SOCKS4" if first_byte == 4 else "something else"
    raise FramingError(f"it speaks {spoken}, where SOCKS5 or an HTTP CONNECT is expected")


def _checked(host: str, port: int) -> Address:
    if not (_HOST.fullmatch(host) and port):
        raise FramingError("it names no valid host and port")
    return Address(host.lower(), port)
