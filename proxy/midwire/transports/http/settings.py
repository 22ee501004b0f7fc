"""What the HTTP layer is told by the run that it serves."""

import weakref

from ...address import Address
from ...grammar import BodyFormat, HttpHead, Side
from ...pipeline.connection import Connection
from .codings import only_known
from .translation import Site, Translation, names_a_site


def aimed_at(request: HttpHead, upstream: Address | None) -> HttpHead:
    """An upgrade with the path that the address of its server has, if that has one."""
    if not (upstream and upstream.target and request.names_websocket):
        return request
    target, query = upstream.target, request.target.partition("?")[2]
    return request.with_target(f"{target}?{query}" if query and "?" not in target else target)


class HttpSettings:
    """These are for reading a capture, where nothing is edited and no head is changed."""

    def __init__(self, connection: Connection | None = None) -> None:
        self._connection = weakref.ref(connection) if connection else lambda: None

    def claim(self, request: HttpHead, head: HttpHead) -> BodyFormat | None:
        connection = self._connection()
        return connection.codec.claim_body(request, head) if connection else None

    def may_edit(self, sender: Side, *, is_claimed: bool = False) -> bool:
        """Whether anything could change a body from `sender`, as things stand."""
        return False

    def outgoing(self, request: HttpHead, head: HttpHead) -> HttpHead:
        """`head`, which is `request` or answers it, as the peer is to get it."""
        return head


class LiveSettings(HttpSettings):
    """For a peer that is there. Requests are aimed at `upstream`."""

    def __init__(self, connection: Connection, upstream: Address | None) -> None:
        super().__init__(connection)
        self._pipeline, self._upstream = connection.pipeline, upstream

    def may_edit(self, sender: Side, *, is_claimed: bool = False) -> bool:
        connection = self._connection()
        is_mended = is_claimed and connection is not None and connection.codec.mends
        return is_mended or self._pipeline.has_handlers(sender)

    def outgoing(self, request: HttpHead, head: HttpHead) -> HttpHead:
        if head is not request:
            translation = self._translation(request) if names_a_site(head) else None
            return translation.response(head) if translation else head
        head = head.without("sec-websocket-extensions")
        if request.values("accept-encoding") and self.may_edit("server"):
            head = head.edited({"accept-encoding": only_known})  # or rules would miss Brotli
        head = aimed_at(head, self._upstream)
        translation = self._translation(request)
        return translation.request(head) if translation else head

    def _translation(self, request: HttpHead) -> Translation | None:
        connection, host = self._connection(), request.host
        if not (connection and connection.server and host) or self._pipeline.options.keep_host:
            return None
        if connection.route.socks and connection.client:  # it named the real site itself
            return None
        server = Site.at(connection.server, connection.server_name)
        if connection.listen:
            client = Site(host, connection.listen.secure)
        else:  # a replay's client, of which only the recorded request tells
            page = request.header("origin") or request.header("referer")
            client = Site(host, page.startswith("https:"))
        return None if client == server else Translation(client, server)
