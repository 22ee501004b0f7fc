"""When a replay sends, and how long it waits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import trio

# Spacing would make a long recording crawl, so past these seconds it may take only this share.
_FREE_SPACING = 2.0
_SPACING_SHARE = 0.05


@dataclass(frozen=True, kw_only=True)
class Pace:
    speed: float | None = 1.0
    """2 halves the recorded pauses. None leaves them out."""
    timeout: float = 2.0
    """Seconds that an answer may take beyond what it took in the recording."""
    spacing: float = 0.005
    """Seconds between messages with no answer between: some servers garble what one read brings."""
    any_order: bool = False
    """Whether a check lets the answers on one connection change places."""
    ignored_paths: Sequence[str] = ()
    """Patterns for the URL paths whose content types and plain bodies a check leaves out."""
    handshake: float = math.inf
    """Seconds that a further connection gets to open. A server may take one client at a time."""
    stay: float = 0.0
    """Seconds between the last message and hanging up."""
    linger: float = 0.5
    """Seconds that a peer gets to close its end, and to send what was not expected of it."""


class Clock:
    """Turns recorded times into Trio's. Waiting for a slow peer shifts all that follows."""

    def __init__(self, pace: Pace, *, parts_bursts: bool) -> None:
        """With `parts_bursts`, even messages that were recorded in one read are spaced."""
        self._least_gap = pace.spacing if parts_bursts else 0.0
        self._speed, self._spacing = pace.speed or math.inf, pace.spacing
        self._started = self._due = trio.current_time()
        self._sent: float | None = None
        self._latest: float | None = None
        self._spent_on_spacing = 0.0

    def wait_for(self, time: float) -> float:
        """How long the recording waited for an answer that came at `time`."""
        if self._latest is None:
            self._latest = self._sent = time
        return max(0.0, time - self._latest)

    def caught_up(self, time: float) -> None:
        """All that was recorded until `time` has happened."""
        self._latest = time

    def pause_before(self, time: float, *, follows_send: bool) -> float:
        """Seconds until what was sent at `time` is due."""
        before, self._latest, self._sent = self._sent, time, time
        if before is None or not ((gap := max(0.0, time - before)) or self._least_gap):
            return 0.0
        now = trio.current_time()
        due = max(now, self._due + gap / self._speed)
        allowance = _FREE_SPACING + _SPACING_SHARE * (now - self._started)
        if follows_send and self._spent_on_spacing < allowance:
            spaced = max(due, now + max(min(gap, self._spacing), self._least_gap))
            self._spent_on_spacing += spaced - due
            due = spaced
        self._due = due
        return due - now

    def restart(self) -> None:
        """Count the next pause from now."""
        self._due = trio.current_time()
