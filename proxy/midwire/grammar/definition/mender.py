"""Keeping a conversation valid after plugins have dropped, edited or injected its messages."""

import weakref
from collections.abc import Collection, Iterable
from typing import Any

from ...address import Address
from ..http_bodies import BodyFormat
from ..http_head import HttpHead


class Mender:
    """Subclass it, and give the class to `define`. Each connection gets one.

    Its `connection` is a `midwire.Connection`, and each `message` a `midwire.Message`.
    """

    carriers: Collection[str] = ()
    """The messages whose fields may hold other messages: see `carried`."""

    def __init__(self, connection: Any) -> None:
        self._connection = weakref.ref(connection)  # a cycle would outlive the connection

    @property
    def connection(self) -> Any:
        return self._connection()

    def mend(self, message: Any) -> None:
        """Edit `message` after every plugin has had it, as to give it the next sequence number.

        Called in the order of sending, for dropped and injected messages too.
        """

    def carried(self, message: Any) -> Iterable[Any]:
        """The messages inside a carrier that no handler has met yet.

        Called after the carrier's own handlers. Each then meets the handlers, and any fault of
        its own falls on the carrier. They are taken one by one, so a generator sees what became
        of each, and can put that into the carrier.
        """
        return ()

    def claim_body(self, request: HttpHead, head: HttpHead) -> BodyFormat | None:
        """How this protocol's messages lie in the HTTP body behind `head`, if they do.

        `head` is `request` or answers it. Asked more than once, so it must keep no state.
        """
        return None

    def route(self, target: str) -> Address | None:
        """The upstream for a WebSocket client that asks for the path `target`.

        None means the usual one. Raises LookupError to turn the client away.
        """
        return None
