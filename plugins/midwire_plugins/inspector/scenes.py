"""What the protocol remembers of each connection for its pictures, and what that costs."""

from typing import Any

from midwire import Connection, Message, Pipeline

from .weight import weight

_WEIGHED_ONE_IN = 61  # weighing takes longer than following


class Scenes:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._latest: dict[Connection, Any] = {}
        self._changes = 0
        self._bytes_each = 0.0

    def advance(self, message: Message) -> tuple[Any, int]:
        """The scene after `message`, and about how many bytes it adds to the one before."""
        before = self._latest.get(message.connection)
        try:
            scene = self._pipeline.protocol.follow(before, message)
        except Exception:  # fuzzed fields may be anything, and a picture is not worth a failure
            scene = before
        if scene is before:
            return scene, 0
        self._latest[message.connection] = scene
        if self._changes % _WEIGHED_ONE_IN == 0:
            share = 1 / min(self._changes // _WEIGHED_ONE_IN + 1, 8)
            self._bytes_each += share * (weight(scene, besides=before) - self._bytes_each)
        self._changes += 1
        return scene, int(self._bytes_each)

    def forget(self, connection: Connection) -> None:
        self._latest.pop(connection, None)
