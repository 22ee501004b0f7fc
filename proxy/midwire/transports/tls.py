"""TLS as a layer, and the settings for both of its ends.

Half-close is a close_notify followed by the end of the TCP stream. A peer that leaves without
close_notify has simply ended: most game clients do.
"""

import contextlib
import functools
import ssl
from collections.abc import Sequence

from loguru import logger

from ..errors import UsageError, explain
from ..options import FileName, Options
from ..system.user_folder import user_folder
from .layers import ByteLayer

_RECORD = 1 << 14
_MOST_CERTIFICATES = 256
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
# OpenSSL's own clients send their alert in a way that fails to decrypt.
_SIGNS_OF_REJECTION = ("UNKNOWN_CA", "CERTIFICATE", "BAD_RECORD_MAC")


class TlsLayer(ByteLayer):
    def __init__(self, context: ssl.SSLContext, name: str | None = None) -> None:
        """With the server's `name`, be the client; without, the server."""
        self.is_established = False
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, name is None, name)

    @property
    def protocols(self) -> tuple[str, ...]:
        """The one that ALPN agreed on, if any."""
        agreed = self._tls.selected_alpn_protocol()
        return (agreed,) if agreed else ()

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
        self._names: list[str] | None = None
        self._as_server = functools.lru_cache(_MOST_CERTIFICATES)(self._server_context)

    def prepare_to_serve(self, names: Sequence[str], *, quietly: bool = False) -> None:
        """Every certificate will be good for `names`, beside the one that its client asks for."""
        self._names = [*_LOOPBACK_NAMES, *names]
        self._as_server("", ())
        if self._options.tls_cert is None and not quietly:
            logger.info("the certificate is signed by {}", _how_to_trust())

    def server_layer(self, name: str = "", protocols: tuple[str, ...] = ()) -> TlsLayer:
        """For a client that asks for `name`, and may have one of `protocols`. Raises UsageError."""
        if self._names is None:
            self.prepare_to_serve([])
        if self._options.tls_cert or name in (self._names or ()):
            name = ""
        return TlsLayer(self._as_server(name, protocols))

    def blame_certificate(self, error: OSError) -> OSError:
        """`error`, of a client's handshake; or if it left on seeing the certificate, advice."""
        if not isinstance(error, ssl.SSLError):
            verdict = "left on seeing midwire's certificate, and may have rejected it"
        elif any(sign in (error.reason or "") for sign in _SIGNS_OF_REJECTION):
            verdict = "rejected midwire's certificate"
        else:
            return error
        if given := self._options.tls_cert:
            advice = f"it is --tls-cert {given}, whose CA and names the client must accept"
        else:
            advice = f"it is signed by {_how_to_trust()}"
        return ConnectionError(f"the client {verdict}; {advice}")

    def client_layer(self, name: str, protocols: Sequence[str] = ()) -> TlsLayer:
        """For the server called `name`, which is offered `protocols`. Raises UsageError."""
        self._as_client = self._as_client or _client_context(self._options)
        self._as_client.set_alpn_protocols(protocols)  # each layer takes a copy as it is made
        try:
            return TlsLayer(self._as_client, name.removesuffix("."))  # SNI has no final dot
        except (ValueError, TypeError, ssl.SSLError):
            raise UsageError(
                f"{name!r} is not a host name that TLS can ask for (see --upstream-name)"
            ) from None

    def _server_context(self, name: str, protocols: tuple[str, ...]) -> ssl.SSLContext:
        context, options = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self._options
        # TLS 1.3 sends session tickets after the handshake. They hang clients that read and write
        # in two threads, and one that closes without reading them resets its own last bytes.
        context.num_tickets = 0
        if protocols:
            context.set_alpn_protocols(protocols)
        if options.tls_cert:
            _load_certificate(context, "--tls", options.tls_cert, options.tls_key)
        else:
            from .authority import certify

            certify(context, [name, *(self._names or ())])
        return context


def _how_to_trust() -> str:
    file = user_folder() / "ca.pem"
    return (
        f"{file}; trust it for one client with SSL_CERT_FILE={file} (Python, OpenSSL), "
        f"NODE_EXTRA_CA_CERTS={file} (Node) or curl --cacert"
    )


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
    if options.upstream_cert:
        _load_certificate(context, "--upstream", options.upstream_cert, options.upstream_key)
        context.post_handshake_auth = True
    return context


def _load_certificate(
    context: ssl.SSLContext, prefix: str, certificate: FileName, key: FileName | None
) -> None:
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        cause = "cannot be used" if isinstance(error, ssl.SSLError) else explain(error)
        files = f"{prefix}-cert {certificate}" + (f" with {prefix}-key {key}" if key else "")
        raise UsageError(
            f"{files}: {cause}; it takes a PEM certificate, with its unencrypted key in the same "
            f"file or in {prefix}-key"
        ) from None
