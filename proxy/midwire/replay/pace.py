"""When a replay sends, and how long it waits."""

import math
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
    """No speed brings messages closer than this: some peers garble what comes in one read."""
    linger: float = 0.5
    """Seconds that a peer gets to close its end, and to send what was not expected of it."""


class Clock:
    """Turns recorded times into Trio's. Waiting for a slow peer shifts all that follows."""

    def __init__(self, pace: Pace) -> None:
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

    def pause_before(self, time: float, *, answered: bool) -> float:
        """Seconds until what was sent at `time` is due. An answer shows that the peer has read."""
        gap = 0.0 if self._sent is None else max(0.0, time - self._sent)
        self._latest = self._sent = time
        if not gap:
            return 0.0
        now = trio.current_time()
        due = max(now, self._due + gap / self._speed)
        allowance = _FREE_SPACING + _SPACING_SHARE * (now - self._started)
        if not answered and self._spent_on_spacing < allowance:
            spaced = max(due, self._due + min(gap, self._spacing))
            self._spent_on_spacing += spaced - due
            due = spaced
        self._due = due
        return due - now

    def restart(self) -> None:
        """Count the next pause from now."""
        self._due = trio.current_time()
