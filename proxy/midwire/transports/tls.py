"""TLS as a layer, and the settings for both of its ends.

Half-close is a close_notify followed by the end of the TCP stream. A peer that leaves without
close_notify has simply ended: most game clients do.
"""

import contextlib
import ssl

from ..errors import UsageError, explain
from ..options import Options
from .layers import ByteLayer

_RECORD = 1 << 14


class TlsLayer(ByteLayer):
    def __init__(self, context: ssl.SSLContext, name: str | None = None) -> None:
        """With the server's `name`, be the client; without, the server."""
        self.is_established = False
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, name is None, name)

    def decode(self, data: bytes) -> bytes:
        self._incoming.write(data)
        pieces = []
        try:
            if not self.is_established:
                self._tls.do_handshake()
                self.is_established = True
            while self._incoming.pending and not self.has_ended:
                pieces.append(self._tls.read(_RECORD))
                self.has_ended = not pieces[-1]
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            self.has_ended = True
        return b"".join(pieces)

    def encode(self, data: bytes) -> bytes:
        if data:
            self._tls.write(data)
        return self._outgoing.read()

    def end(self) -> None:
        with contextlib.suppress(ssl.SSLError):
            self._tls.unwrap()

    def take_unread(self) -> bytes:
        return self._incoming.read()


class Tls:
    """Both ends of TLS under one set of options. Preparing an end raises UsageError."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._as_client: ssl.SSLContext | None = None

    def prepare_to_serve(self, names: list[str]) -> None:
        self._as_server = _server_context(self._options, names)

    def server_layer(self) -> TlsLayer:
        return TlsLayer(self._as_server)

    def client_layer(self, name: str) -> TlsLayer:
        """For a connection to the server called `name`. Raises UsageError."""
        self._as_client = self._as_client or _client_context(self._options)
        try:
            return TlsLayer(self._as_client, name.removesuffix("."))  # SNI has no final dot
        except (ValueError, TypeError, ssl.SSLError):
            raise UsageError(
                f"{name!r} is not a host name that TLS can ask for (see --upstream-name)"
            ) from None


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
