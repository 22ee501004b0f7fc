"""The state of one building of a message.

A length often stands before what it measures, and a checksum covers lengths. So a message is
written with guesses for its lengths, each sized part demands the right one, and it is written
again until no demand is unmet.
"""

import enum
import io
from collections.abc import Callable
from typing import Any

from ...errors import EncodeError
from ...fields.paths import FieldPath, format_path
from .reader import Match
from .values import TracedInt

_MOST_PASSES = 32
_MOST_PADDING = 16 << 20


def refusal(path: FieldPath, reason: str) -> EncodeError:
    return EncodeError(f"{format_path(path) or 'the message'} {reason}")


class Tolerance(enum.Enum):
    """How a value may differ when the message is decoded again."""

    RESPELLED = enum.auto()
    """It went through code that may round it, spell it otherwise, or recompute parts of it."""
    RECOMPUTED = enum.auto()
    """It follows from other fields."""


class UnnamedPath(tuple[Any, ...]):
    """The path of a part that is no field, such as a prefix: that of the field around it."""


class MessageWriter:
    is_adapted = False
    """Whether the values come from an adapter, which makes them as Construct's `build` wants."""

    def __init__(
        self, force: bool, false_lengths: dict[Match, int] | None = None, padded: int = 0
    ) -> None:
        self.force = force
        self.false_lengths = false_lengths or {}
        """Values for lengths that are not fields."""
        self.solved: dict[Any, Any] = {}
        """What earlier passes learnt of derived fields."""
        self.memory: dict[Any, Any] = {}
        """What every pass would work out alike."""
        self.size_tests: dict[Any, Callable[[int], bool]] = {}
        """For a length that goes through an adapter, whether it can state a number."""
        self.tolerances: dict[FieldPath, Tolerance] = {}
        self._padded_before = padded
        self._restart()

    def _restart(self) -> None:
        self.stream = io.BytesIO()
        self.put = self.stream.write
        self.finishers: list[Callable[[], None]] = []
        """What must wait until all else is written and every demand is met."""
        self.patches: list[Callable[[], None]] = []
        """What is to be written over other bytes, once those of its window are all there."""
        self.failed: dict[Any, EncodeError] = {}
        """Alternatives that would not build, so that nested ones are not tried again and again."""
        self.padded = self._padded_before
        """Bytes of padding that the message did not have."""
        self._demanded: dict[Any, int] = {}
        self._unsettled = False

    def settle(self, write: Callable[[], Any]) -> bytes:
        for _ in range(_MOST_PASSES):
            write()
            self.apply_patches(0)
            for finish in self.finishers:
                if not self._unsettled:
                    finish()
            if not self._unsettled:
                return self.stream.getvalue()
            self._restart()
        raise EncodeError("the message's lengths contradict each other")

    def for_element(self) -> "MessageWriter":
        """A writer for a part that depends on nothing around it, and so need be built only once."""
        inner = MessageWriter(self.force, padded=self.padded)
        inner.tolerances, inner.is_adapted = self.tolerances, self.is_adapted
        return inner

    def tolerate(self, path: FieldPath, tolerance: Tolerance) -> None:
        if type(path) is not UnnamedPath and self.tolerances.get(path) is not Tolerance.RECOMPUTED:
            self.tolerances[path] = tolerance

    def revise(self, key: Any, value: Any) -> None:
        self.solved[key] = value
        self._unsettled = True

    def refuse(self, path: FieldPath, reason: str) -> None:
        """Refuse the message, unless this pass turns out to rest on a wrong guess."""

        def finish() -> None:
            raise refusal(path, reason)

        self.finishers.append(finish)

    def refuse_derived(self, path: FieldPath) -> None:
        self.refuse(path, "follows from the other fields; to send another value, use force")

    def can_state(self, stated: TracedInt, size: int) -> bool:
        """Whether some value of the field behind `stated` would make it equal `size`."""
        wanted, remainder = divmod(size - stated.offset, stated.scale)
        test = self.size_tests.get(stated.key)
        return not remainder and (test is None or test(wanted))

    def demand(self, stated: int, actual: int, path: FieldPath, *, is_fixed: bool = False) -> None:
        """Make the length or count that the grammar worked out as `stated` equal `actual`."""
        if not isinstance(stated, TracedInt) or not self.can_state(stated, actual):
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

    def keep(self, old: bytes) -> None:
        """Put bytes that no field reads here, but not over any that a `Seek` has left ahead."""
        if old:
            start = self.stream.tell()
            self.put(old[max(0, self.stream.seek(0, 2) - start) :])
            self.stream.seek(start + len(old))

    def apply_patches(self, earlier: int) -> None:
        """Apply all but the first few, which belong to an outer window."""
        if len(self.patches) > earlier:
            for patch in self.patches[earlier:]:
                patch()
            del self.patches[earlier:]
            self.stream.seek(0, 2)

    def aside(self, write: Callable[[], Any]) -> tuple[Any, bytes]:
        """What `write` returns, and its bytes, which are kept out of the message."""
        outer, self.stream = self.stream, io.BytesIO()
        self.put, earlier = self.stream.write, len(self.patches)
        try:
            result = write()
            self.apply_patches(earlier)
            return result, self.stream.getvalue()
        finally:
            self.stream, self.put = outer, outer.write

    def since(self, start: int) -> bytes:
        end = self.stream.tell()
        with self.stream.getbuffer() as written:
            return bytes(written[start:end])

    def undo(self, start: int) -> None:
        self.stream.seek(start)
        self.stream.truncate()
