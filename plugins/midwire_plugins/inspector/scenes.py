"""What the protocol remembers of each connection for its pictures.

A scene for every message would outweigh the messages. So one in many is kept, and those between
are found again by following the messages that came after it.
"""

from typing import Any

import msgspec

from midwire import Connection, Message, Side
from midwire.grammar import MessageType

from .weight import weight

_MOST_STEPS = 32
_MOST_STEP_BYTES = 1 << 14  # which may outlive their entries
_STEP_WEIGHT = 64
_WEIGHED_ONE_IN = 13  # weighing takes far longer than following


class Snapshot(msgspec.Struct, frozen=True, gc=False):
    scene: Any


class Step(msgspec.Struct, gc=False):
    previous: "Step | Snapshot"
    sender: Side
    type: MessageType
    kind: str
    data: bytes
    time: float


Trail = Step | Snapshot
START = Snapshot(None)


def scene_at(trail: Trail, connection: Connection) -> Any:
    if isinstance(trail, Snapshot):
        return trail.scene
    message = Message(connection, trail.sender, trail.type, trail.kind, trail.data, trail.time)
    return _follow(scene_at(trail.previous, connection), message)


def _follow(scene: Any, message: Message) -> Any:
    try:
        return message.connection.pipeline.protocol.follow(scene, message)
    except Exception:  # fuzzed fields may be anything, and a picture is not worth a failure
        return scene


class Scenes:
    def __init__(self) -> None:
        self._latest: dict[Connection, tuple[Any, Trail, int, int]] = {}
        self._snapshots = 0
        self._snapshot_weight = 0.0

    def advance(self, message: Message) -> tuple[Trail, int]:
        """The way to the scene after `message`, and about how many bytes that adds."""
        before, trail, steps, size = self._latest.get(message.connection, (None, START, 0, 0))
        scene = _follow(before, message)
        if scene is before:
            return trail, 0
        steps, size = steps + 1, size + len(message.data)
        if steps > _MOST_STEPS or size > _MOST_STEP_BYTES or message.dropped or message.hidden:
            trail, steps, size, cost = Snapshot(scene), 0, 0, self._weigh(scene)
        else:
            way = message.sender, message.type, message.kind, message.data, message.time
            trail, cost = Step(trail, *way), _STEP_WEIGHT
        self._latest[message.connection] = scene, trail, steps, size
        return trail, cost

    def forget(self, connection: Connection) -> None:
        self._latest.pop(connection, None)

    def _weigh(self, scene: Any) -> int:
        weighings, since = divmod(self._snapshots, _WEIGHED_ONE_IN)
        if not since:
            self._snapshot_weight += (weight(scene) - self._snapshot_weight) / min(weighings + 1, 4)
        self._snapshots += 1
        return int(self._snapshot_weight)
