"""TLS over any stream.

Half-close is a close_notify followed by the end of the TCP stream. A peer that leaves without
close_notify has simply ended: most game clients do.
"""

import contextlib
import ssl
from collections.abc import Awaitable

import trio

from ..errors import UsageError, explain
from ..options import Options
from .stream import Step, Stream

_RECORD = 1 << 14


class TlsStream(Stream):
    def __init__(self, inner: Stream, context: ssl.SSLContext, name: str | None = None) -> None:
        """With the server's `name`, be the client; without, the server."""
        self.peer = inner.peer
        self._inner = inner
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, name is None, name)
        self._unread = True  # the handshake's last read may have brought data
        self._ended = False

    async def handshake(self) -> None:
        while True:
            try:
                return self._tls.do_handshake()
            except ssl.SSLWantReadError:
                pass
            finally:
                self._push()
            await self.drain()
            await self._inner.wait()
            try:
                self._incoming.write(self._inner.read(_RECORD) or b"")
            except EOFError:
                raise ConnectionError("it closed during the TLS handshake") from None

    def wait(self) -> Awaitable[None]:
        return trio.lowlevel.checkpoint() if self._unread or self._ended else self._inner.wait()

    async def serve(self, step: Step) -> None:
        if self._unread or self._ended:
            await super().serve(step)
        else:
            await self._inner.serve(lambda: step() or self._ended)

    def read(self, size: int) -> bytes | None:
        if self._ended:
            raise EOFError
        if self._unread:
            self._unread = False
        else:
            self._incoming.write(self._inner.read(max(size, _RECORD)) or b"")
        pieces = []
        try:
            while self._incoming.pending and not self._ended:
                pieces.append(self._tls.read(_RECORD))
                self._ended = not pieces[-1]
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            self._ended = True
        if self._outgoing.pending:
            self._push()
        return b"".join(pieces) or None

    def write(self, data: bytes) -> None:
        try:
            self._tls.write(data)
        except ssl.SSLError as error:
            self.failure = error
        self._push()

    async def drain(self) -> None:
        await self._inner.drain()
        self._mirror()

    def send_eof(self) -> None:
        self._notify_close()
        self._inner.send_eof()

    async def linger(self) -> None:
        self._notify_close()
        await self._inner.linger()

    def close(self, *, reset: bool = False) -> None:
        self._inner.close(reset=reset)

    def _notify_close(self) -> None:
        with contextlib.suppress(ssl.SSLError):
            self._tls.unwrap()
        self._push()

    def _push(self) -> None:
        if data := self._outgoing.read():
            self._inner.write(data)
            self._mirror()

    def _mirror(self) -> None:
        self.backlog, self.failure = self._inner.backlog, self.failure or self._inner.failure


class Tls:
    """Both ends of TLS under one set of options. Preparing an end raises UsageError."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._as_client: ssl.SSLContext | None = None

    def prepare_to_serve(self, names: list[str]) -> None:
        self._as_server = _server_context(self._options, names)

    def prepare_to_dial(self) -> ssl.SSLContext:
        self._as_client = self._as_client or _client_context(self._options)
        return self._as_client

    async def accept(self, stream: Stream) -> Stream:
        await (secured := TlsStream(stream, self._as_server)).handshake()
        return secured

    async def connect(self, stream: Stream, name: str) -> Stream:
        await (secured := TlsStream(stream, self.prepare_to_dial(), name)).handshake()
        return secured


def _client_context(options: Options) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=options.upstream_ca)
    except OSError as error:
        raise UsageError(
            f"--upstream-ca {options.upstream_ca}: {explain(error)}; it takes a PEM certificate"
        ) from None
    # Python 3.13 turns this on, and it refuses the private CAs that people make with openssl.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if options.insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _server_context(options: Options, names: list[str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if options.tls_cert is None:
        from .authority import certify

        certify(context, names)
        return context
    try:
        context.load_cert_chain(options.tls_cert, options.tls_key, password="")
    except OSError as error:
        cause = "cannot be used" if isinstance(error, ssl.SSLError) else explain(error)
        raise UsageError(
            f"--tls-cert {options.tls_cert}: {cause}; it takes a PEM certificate, with its "
            "unencrypted key in the same file or in --tls-key"
        ) from None
    return context
