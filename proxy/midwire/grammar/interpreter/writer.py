"""The state of one building of a message.

A length often stands before what it measures, and a checksum covers lengths. So a message is
written with guesses for its lengths, each sized part demands the right one, and it is written
again until no demand is unmet.
"""

import io
from collections.abc import Callable
from typing import Any

from ...errors import EncodeError
from ...fields.paths import FieldPath, format_path
from .reader import Piece
from .values import Slot

_MOST_PASSES = 32
_MOST_PADDING = 16 << 20


def refusal(path: FieldPath, reason: str) -> EncodeError:
    return EncodeError(f"{format_path(path) or 'the message'} {reason}")


class Writer:
    def __init__(self, force: bool, lies: dict[Piece, int] | None = None, padded: int = 0) -> None:
        self.force = force
        self.lies = lies or {}
        """Values for lengths that are not fields."""
        self.solved: dict[Any, Any] = {}
        """What earlier passes learnt of derived fields."""
        self.memory: dict[Any, Any] = {}
        """What every pass would work out alike."""
        self._padded_before = padded
        self._restart()

    def _restart(self) -> None:
        self.stream = io.BytesIO()
        self.put = self.stream.write
        self.afterwards: list[Callable[[], None]] = []
        """What must wait until all else is written and every demand is met."""
        self.padded = self._padded_before
        """Bytes of padding that the message did not have."""
        self._demanded: dict[Any, int] = {}
        self._unsettled = False

    def settle(self, write: Callable[[], Any]) -> bytes:
        for _ in range(_MOST_PASSES):
            write()
            for finish in self.afterwards:
                if not self._unsettled:
                    finish()
            if not self._unsettled:
                return self.stream.getvalue()
            self._restart()
        raise EncodeError("the message's lengths contradict each other")

    def revise(self, key: Any, value: Any) -> None:
        self.solved[key] = value
        self._unsettled = True

    def refuse(self, path: FieldPath, reason: str) -> None:
        """Refuse the message, unless this pass turns out to rest on a wrong guess."""

        def finish() -> None:
            raise refusal(path, reason)

        self.afterwards.append(finish)

    def demand(self, stated: int, actual: int, path: FieldPath, *, is_fixed: bool = False) -> None:
        """Make the length or count that the grammar worked out as `stated` equal `actual`."""
        if not isinstance(stated, Slot) or (actual - stated.offset) % stated.scale:
            if stated != actual and not self.force:
                reason = f"should have a length of {stated}, and has {actual}"
                if is_fixed:
                    raise refusal(path, reason)
                self.refuse(path, f"{reason}; set it together with the fields that give its length")
            return
        wanted = (actual - stated.offset) // stated.scale
        if self._demanded.setdefault(stated.key, wanted) != wanted:
            if not self.force:
                raise refusal(path, "shares its length with another field, which differs")
        elif stated != actual:
            self.revise(stated.key, wanted)

    def pad(self, size: int, pattern: bytes, old_padding: bytes, path: FieldPath) -> None:
        """Fill `size` bytes. Old padding keeps its distance from the end."""
        self.padded += max(0, size - len(old_padding))
        if self.padded > _MOST_PADDING:
            raise refusal(path, f"would need {self.padded:,} bytes of padding")
        if size > 0:
            self.put(old_padding[-size:].rjust(size, pattern))

    def aside(self, write: Callable[[], Any]) -> tuple[Any, bytes]:
        """What `write` returns, and its bytes, which are kept out of the message."""
        outer, self.stream = self.stream, io.BytesIO()
        self.put = self.stream.write
        try:
            return write(), self.stream.getvalue()
        finally:
            self.stream, self.put = outer, outer.write

    def since(self, start: int) -> bytes:
        self.stream.seek(start)
        return self.stream.read()

    def undo(self, start: int) -> None:
        self.stream.seek(start)
        self.stream.truncate()
