"""Making peers: the sockets and layers that a protocol and two addresses call for."""

import contextlib
import dataclasses
import socket
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import trio

from ..address import Address
from ..errors import UsageError, explain
from ..grammar import Protocol
from ..options import Options
from ..pipeline.connection import Connection, transport_for
from . import hosts, tcp, udp, unix
from .listener import Listener
from .peer import Peer
from .stream import SocketFactory, Stream
from .top_layer import top_layer

if TYPE_CHECKING:
    from .tls import Tls

CONNECT_SECONDS = 10
"""For the upstream to accept, and for either side to finish a handshake."""
_SECONDS_BEFORE_NEXT_ADDRESS = 2
_RESOLVED_SECONDS = 10
_HTTP_1 = "http/1.1"
_SCHEMES = {
    "tcp": ["tcp", "tls", "unix", "socks5"],
    "udp": ["udp"],
    "websocket": ["ws", "wss", "tcp", "tls", "unix", "socks5"],
}


class Network:
    """Listens at `listen` and dials `to`; either may be left out. Raises UsageError."""

    def __init__(
        self,
        protocol: Protocol,
        options: Options,
        *,
        listen: Address | None = None,
        to: Address | None = None,
    ) -> None:
        self.loopback_only = False
        self.open_socket: SocketFactory = socket.socket
        self._options = options
        self._listen, self._to = listen, to
        schemes = {address.scheme for address in (listen, to) if address} - {""}
        self.transport = transport_for(protocol, listen, to)
        self.datagrams = self.transport == "udp"
        self._may_start_tls = bool(options.starttls or protocol.switches or options.plugin)
        implies_tls = options.tls_cert and not options.starttls
        self.is_secure = bool(implies_tls or (listen and listen.secure))
        self.siblings: list[Network] = [self]
        """Those of all the routes of the run. None may lead to another."""
        self.reserved: Sequence[Address] = ()
        """Other places where this run listens, such as the inspector's."""
        self.bound: list[Address] = []
        self._resolved: dict[Address, tuple[float, list[hosts.Place]]] = {}
        self._check_schemes(protocol, schemes)

    @property
    def listens_at(self) -> Address | None:
        return self._listen

    @property
    def _serves_tls(self) -> bool:
        return self.is_secure or self._options.starttls

    async def listen(self) -> Listener:
        address = self._listen
        assert address
        try:
            places = await hosts.resolve(address)
            self._insist_on_loopback(address, places)
            if address.scheme == "socks5" and not self._options.allow_remote:
                _refuse_open_relay(address, places)
            most = self._options.max_associations
            listener = Listener(places, self.datagrams, most, self.open_socket)
        except OSError as error:
            raise UsageError(f"cannot listen on {address}: {explain(error)}") from None
        is_told = any(each.bound and each._serves_tls for each in self.siblings)
        self.bound = listener.addresses
        if self._serves_tls:
            names = [address.host, socket.gethostname()]
            names += [self._options.upstream_name or self._to.host] if self._to else []
            self._tls.prepare_to_serve(names, quietly=is_told)
        return listener

    async def check(self, address: Address) -> list[hosts.Place]:
        """Resolve an upstream. Raises UsageError if it is not allowed, OSError if not found."""
        if address.secure or self._options.starttls:  # a bad CA or name is told at start-up
            self._tls.client_layer(self._tls_name(address))
        try:
            places = await hosts.resolve(address)
        except OSError:
            self._insist_on_loopback(address, [])
            raise
        self._insist_on_loopback(address, places)
        if self.is_own(places):
            if self._listen and self._listen.scheme == "socks5":
                raise UsageError("that is midwire itself")
            raise UsageError(
                f"{address} is this proxy itself, so each client would start an endless chain; "
                "give --to the real server's address, or --listen another port"
            )
        self._resolved = {address: (trio.current_time() + _RESOLVED_SECONDS, places)}
        return places

    def is_own(self, places: list[hosts.Place]) -> bool:
        """Whether dialling one of `places` would reach a listener of this run."""
        alike = [each for each in self.siblings if each.datagrams == self.datagrams]
        own = [bound for each in alike for bound in each.bound]
        if not self.datagrams:
            own += self.reserved
        return any(hosts.reaches(place, bound) for place in places for bound in own)

    def client_peer(self, stream: Stream, connection: Connection) -> Peer:
        return Peer(stream, top_layer(connection, "client"), lambda: self._tls)

    async def secure(self, client: Peer, connection: Connection) -> None:
        """Do the TLS handshake with a new client, if clients speak TLS. Raises OSError.

        If the server has to choose an ALPN protocol first, `mirror_alpn` finishes it.
        """
        if not self.is_secure:
            return
        hello = await client.read_hello()
        recorded = tuple(each for each in connection.alpn if each in hello.protocols)
        offered = connection.alpn = recorded or hello.protocols
        if self.transport == "websocket" and _HTTP_1 in offered:
            connection.alpn = (_HTTP_1,)  # the request, which picks the server, must come first
        elif offered and self.transport == "tcp" and self._to and self._to.secure:
            client.unanswered_hello = hello
            return
        elif len(offered) > 1:
            connection.alpn = ()  # nothing tells which of them the server speaks
        await client.answer_hello(hello, connection)

    async def mirror_alpn(self, client: Peer, server: Peer, connection: Connection) -> None:
        """Answer a client that has waited for the server's choice. Raises OSError."""
        hello, client.unanswered_hello = client.unanswered_hello, None
        if hello is None:
            return None
        try:
            with trio.move_on_after(CONNECT_SECONDS):
                return await client.answer_hello(hello, connection)
            raise TimeoutError(f"the client sent no handshake within {CONNECT_SECONDS} s")
        except BaseException:
            server.stream.close()
            raise

    async def dial(self, address: Address, connection: Connection) -> Peer:
        """The server, with the layers that it speaks. Raises OSError."""
        connection.server_name = self._tls_name(address)
        stream = await self.connect(address)
        try:
            server = Peer(stream, top_layer(connection, "server", address), lambda: self._tls)
            if address.secure:
                with _as_os_error(), trio.fail_after(CONNECT_SECONDS):
                    layer = self._tls.client_layer(connection.server_name, connection.alpn)
                    await server.start_tls(layer)
                connection.alpn = layer.protocols
        except BaseException:
            stream.close()
            raise
        return server

    async def connect(self, address: Address) -> Stream:
        """Try each address that the name stands for. Raises OSError."""
        now = trio.current_time()
        deadline = now + CONNECT_SECONDS
        expiry, places = self._resolved.get(address, (now, []))
        with _as_os_error():
            # Only what may wait has a cancel scope, which costs as much as connecting on loopback.
            if now >= expiry:
                with trio.fail_at(deadline):
                    places = await self.check(address)
            return await self._connect(places, deadline)

    def reached_at(self, host: str = "") -> Address:
        """This proxy's address as a client knows it, which may have named it as `host`."""
        schemes = {"tcp": "", "udp": "udp", "websocket": "wss" if self.is_secure else "ws"}
        scheme = schemes[self.transport]
        if host:
            with contextlib.suppress(UsageError):
                return Address.parse(f"{scheme}://{host}")
        return dataclasses.replace(self.bound[0], scheme=scheme) if scheme else self.bound[0]

    def _tls_name(self, address: Address) -> str:
        given = self._options.upstream_name if address == self._to else None
        return given or ("localhost" if address.scheme == "unix" else address.host)

    @cached_property
    def _tls(self) -> "Tls":
        from .tls import Tls  # it loads OpenSSL

        return Tls(self._options)

    async def _connect(self, places: list[hosts.Place], deadline: float) -> Stream:
        if self.datagrams:  # nothing tells which address answers, and most servers take IPv4
            place = min(places, key=lambda place: place[0] != socket.AF_INET)
            return await udp.connect(*place, self.open_socket)
        if places[0][0] == socket.AF_UNIX:
            return await unix.connect(places[0][1], deadline)
        for place in places[:-1]:
            soon = min(deadline, trio.current_time() + _SECONDS_BEFORE_NEXT_ADDRESS)
            with contextlib.suppress(OSError, trio.TooSlowError):
                return await tcp.connect(*place, soon, self.open_socket)
        return await tcp.connect(*places[-1], deadline, self.open_socket)

    def _insist_on_loopback(self, address: Address, places: list[hosts.Place]) -> None:
        if self.loopback_only and not (places and all(map(hosts.is_loopback, places))):
            raise UsageError(
                f"{address} is not a loopback address; fuzz only what you have leave to test, "
                "and add --allow-remote if this is"
            )

    def _check_schemes(self, protocol: Protocol, schemes: set[str]) -> None:
        if self._to and self._to.scheme == "socks5":
            raise UsageError("socks5:// is for --listen; --to takes the server's own address")
        allowed = _SCHEMES[self.transport]
        if wrong := schemes - set(allowed):
            raise UsageError(
                f"{protocol.name} cannot run over {min(wrong)}:// here, only over "
                + " or ".join(
                    f"{scheme}://" for scheme in allowed if scheme not in ("unix", "socks5")
                )
            )
        if protocol.unframed and self.transport == "tcp":
            raise UsageError(protocol.unframed)
        if self.datagrams and self.is_secure:
            raise UsageError("TLS needs TCP; midwire does not speak DTLS")
        options = self._options
        if options.tls_key and not options.tls_cert:
            raise UsageError("--tls-key needs --tls-cert")
        if options.upstream_key and not options.upstream_cert:
            raise UsageError("--upstream-key needs --upstream-cert")
        is_for_tls = options.upstream_ca or options.upstream_name or options.upstream_cert
        is_replay = self._listen is None  # its recording may start TLS
        may_come = self._may_start_tls or is_replay or options.follow
        if is_for_tls and self._to and not (self._to.secure or may_come):
            scheme = "wss" if self.transport == "websocket" else "tls"
            raise UsageError(
                f"the upstream is not TLS; write --to {scheme}://{self._to.authority}, or add "
                "--starttls if TLS begins mid-connection"
            )


@contextlib.contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise OSError(str(error)) from None
    except trio.TooSlowError:
        raise TimeoutError(f"no answer within {CONNECT_SECONDS} s") from None


def _refuse_open_relay(address: Address, places: list[hosts.Place]) -> None:
    if not all(map(hosts.is_loopback, places)):
        raise UsageError(
            f"{address} would let anyone who reaches it connect anywhere in your name; "
            "listen on loopback, or add --allow-remote"
        )
