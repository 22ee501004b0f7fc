"""Recorded connections that a server asked for, by sending its client to another address."""

import dataclasses
from collections import deque

from ..address import Address
from ..pipeline.connection import Connection
from ..pipeline.message import Event
from .handshake import target_of, with_target


class Migrations:
    """The recorded client went where the recorded server said. This one obeys the live server."""

    def __init__(self) -> None:
        self._named: deque[Address] = deque(maxlen=1024)
        self._usual_target = "/"

    def note(self, live: Connection) -> None:
        if address := live.codec.moved_to:
            live.codec.moved_to = None
            self._named.append(dataclasses.replace(address, target=address.target or "/"))

    def follow(self, request: Event) -> tuple[bytes, Address | None]:
        """The request to send for a recorded one, and its address unless that is the usual."""
        recorded, target = request.connection, target_of(request.data)
        try:
            recorded.codec.route(target)
        except LookupError:  # a path that only the recording proxy knew
            if not self._named:
                return with_target(request.data, self._usual_target), None
        else:
            if recorded.listen or not self._named:
                self._usual_target = target
                return request.data, None
        return request.data, self._named.popleft()
