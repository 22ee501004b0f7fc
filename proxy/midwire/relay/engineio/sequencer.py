"""The order of one direction's packets. A group is an event or an ack with its attachments.

1. What is injected while a group is under way follows it.
2. `Repeat` on any packet of a group repeats all of it.
3. `GiveWay` on its first packet holds all of it, until all of the next group has passed.

A group that is not held leaves packet by packet, so one that is never completed hangs nothing.
"""

import time
from collections import deque

from ...grammar.socketio import SocketIo
from ...pipeline.message import GiveWay, Message, Repeat

MOST_BYTES = 32 << 20
"""Of one group, and of its copies."""
_BOOKKEEPING = 256


class Sequencer:
    def __init__(self) -> None:
        self.ready: deque[Message] = deque()
        """What may leave, in order. Dropped packets keep their place for the observers."""
        self.deadline: float | None = None
        """Until when a group is held, by `time.time`."""
        self._held: list[Message] = []
        self._is_holding_this_group = False
        self._injected: list[Message] = []
        self._early: dict[Message, list[Message]] = {}
        self._group: list[Message] = []
        self._group_size = self._awaited = 0
        self._repeats: set[Repeat] = set()

    def __len__(self) -> int:
        return len(self.ready) + len(self._held) + len(self._injected)

    def put(self, packet: Message) -> None:
        """Take a packet from the peer, which the handlers and the mender have had."""
        for injected in self._early.pop(packet, ()):
            self.inject(injected)
        hooks = packet.send_hooks
        if hooks:
            packet.send_hooks = tuple(h for h in hooks if not isinstance(h, Repeat | GiveWay))
        if packet.dropped or (self._awaited and packet.name.startswith("engine_")):
            self.ready.append(packet)
            return
        if self._awaited and packet.name == "attachment":
            self._awaited -= 1
            if any(isinstance(hook, GiveWay) for hook in hooks):
                packet.remarks += ("an attachment moves only with its event",)
        else:
            if self._awaited:
                self._end_group()
            self._awaited = 0 if packet.kind == "binary" else SocketIo.attachments_of(packet.data)
            if not (hooks or self._awaited or self._held):
                self.ready.append(packet)
                return
            patience = [hook.patience for hook in hooks if isinstance(hook, GiveWay)]
            if patience and not self._held:
                self.deadline, self._is_holding_this_group = packet.time + max(patience), True
        self._repeats.update(hook for hook in hooks if isinstance(hook, Repeat))
        self._group.append(packet)
        self._group_size += len(packet.data) + _BOOKKEEPING
        (self._held if self._is_holding_this_group else self.ready).append(packet)
        if not self._awaited or self._group_size > MOST_BYTES:
            self._end_group()

    def inject(self, packet: Message, before: Message | None = None) -> None:
        """`before` is a packet of a body that is not put yet, so that earlier ones stay first."""
        if before:
            self._early.setdefault(before, []).append(packet)
        else:
            (self._injected if self._awaited else self.ready).append(packet)

    def stop_holding(self) -> None:
        """If the next group is already passing, the held one still waits for its end."""
        self.deadline = None
        if self._is_holding_this_group or not self._awaited:
            self.ready += self._held
            self._held, self._is_holding_this_group = [], False

    def finish(self) -> None:
        """No more packets will come, so all that waits is ready."""
        while self._early:
            self._injected += self._early.popitem()[1]
        self._end_group()
        self.stop_holding()

    def _end_group(self) -> None:
        count = sum(repeat.copies for repeat in self._repeats)
        count = min(count, max(1, MOST_BYTES // (self._group_size or 1)))
        copies = [_copy_of(packet) for _ in range(count) for packet in self._group]
        self._group, self._group_size, self._awaited, self._repeats = [], 0, 0, set()
        if self._is_holding_this_group:
            self._held += copies
            self._is_holding_this_group = False
        else:
            self.ready += copies
            self.stop_holding()
        self.ready += self._injected
        self._injected = []


def _copy_of(packet: Message) -> Message:
    connection, sender, kind = packet.connection, packet.sender, packet.kind
    copy = Message(connection, sender, packet.type, kind, packet.data, time.time())
    copy.injected, copy.by = True, "duplicate"
    return copy
