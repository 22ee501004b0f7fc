"""The state of one reading of a message, and what comes of it."""

import enum
import re
from collections.abc import Callable, Collection
from typing import Any

from construct import ConstructError, ExplicitError

from ...errors import DecodeError, describe_failure
from ...fields.paths import FieldPath, format_path

FAILURES = (Exception, SystemExit)
"""What a grammar may raise. Even its `sys.exit()` costs only a message."""

MAX_INFLATED = 16 << 20
_MOST_INFLATED_VALUES = 500_000
_MOST_ELEMENTS = 2_000_000
_MOST_EMPTY_ELEMENTS = 100_000
_SPARE_STEPS = 100_000
_STEPS_PER_BYTE = 8
_FREE_REREADING = 64
_LONGEST_REASON = 200
_NEWLINE = re.compile(b"\n")


class Match:
    """What one node read from `data[start:end]`."""

    __slots__ = ("data", "end", "native", "node", "parts", "plain", "start", "step")

    def __init__(
        self,
        node: Any,
        reader: "MessageReader",
        start: int,
        native: Any,
        plain: Any,
        parts: Any = (),
    ) -> None:
        self.node = node
        """The node that read it. Nodes depend on this module, so it cannot name their type."""
        self.data = reader.data
        self.start = start
        self.end = reader.position
        self.native = native
        """The value as Construct gives it, which the grammar's own functions expect."""
        self.plain = plain
        """The value as a field, or ABSENT if there is none."""
        self.parts: list[Match] = parts
        self.step: str | int | None = None
        """Its key or index, if it is a field."""

    def raw(self) -> bytes:
        return bytes(self.data[self.start : self.end])


class Severity(enum.Enum):
    MISMATCH = enum.auto()
    """Something else may be tried."""
    CRASH = enum.auto()
    """The grammar's own code raised. Construct forgives that in `Select`, and not in `Peek`."""
    FINAL = enum.auto()
    """Nothing else may be tried."""


class Mismatch(Exception):
    """Bytes that do not fit. On its way out it gathers its path, and the matches read before it."""

    expected = b""

    def __init__(self, reason: str, offset: int, severity: Severity = Severity.MISMATCH) -> None:
        self.reason = reason
        self.offset = offset
        self.severity = severity
        self.path: FieldPath = ()
        self.inner_field = ""
        """The place below `path`, inside a `Format`."""
        self.read: list[tuple[FieldPath, Match]] = []
        self.culprit: str | None = None
        """The earlier field that is to blame, until it is found."""

    @classmethod
    def of(cls, error: BaseException, offset: int) -> "Mismatch":
        if isinstance(error, Mismatch):
            return error
        if isinstance(error, ExplicitError | RecursionError):
            return cls(explain(error), offset, Severity.FINAL)
        if isinstance(error, ConstructError):
            return cls(explain(error), offset)
        return cls(explain(error), offset, Severity.CRASH)

    def within(self, step: str | int | None, earlier: list[Match]) -> "Mismatch":
        if step is not None:
            self.path = (step, *self.path)
            self.read = [((step, *path), match) for path, match in self.read]
        self.read[:0] = [((), match) for match in earlier]
        if self.culprit:
            self._blame(earlier, ())
        return self

    def _blame(self, matches: list[Match], path: FieldPath, start: int | None = None) -> None:
        """`start` is that of the bytes from which `matches` were unpacked, if they were."""
        for match in reversed(matches):
            place = path if match.step is None else (*path, match.step)
            here = match.start if start is None else start
            if self.culprit and match.step == self.culprit:
                self.path, self.offset, self.culprit = place, here, None
            elif self.culprit and match.parts:
                self._blame(
                    match.parts, place, start if match.parts[0].data is match.data else here
                )

    def as_decode_error(self) -> DecodeError:
        field, inner = format_path(self.path), self.inner_field
        dot = "." if field and inner and not inner.startswith("[") else ""
        error = DecodeError(self.reason, field + dot + inner, self.offset)
        error.expected = self.expected
        return error


def explain(error: BaseException) -> str:
    """An exception from Construct or from the grammar's own code, on one line."""
    if isinstance(error, ConstructError):
        return (str(error).rpartition("\n")[2] or type(error).__name__)[:_LONGEST_REASON]
    return f"the grammar raised {describe_failure(error)}"[:_LONGEST_REASON]


# These two pass through a grammar's own `except Exception`.
class Incomplete(BaseException):
    """The bytes must reach `needed` before reading can go on; None means as far as they go."""

    def __init__(self, needed: int | None, ends_in: Callable[[bytes], bool] | None = None) -> None:
        self.needed = needed
        self.ends_in = ends_in
        """If given, it takes the next bytes as they come, and tells when to read again."""


class Reached(BaseException):
    """A reading that was only after `answer` has found it."""

    def __init__(self, answer: Any) -> None:
        self.answer = answer


class MessageReader:
    """A message that starts at `base`. It is also the stream that Construct's own classes read."""

    more = False
    """Whether bytes may yet follow `end`."""
    keeps_matches = False
    """Whether to keep the matches that only spans and edits need."""
    drops_elements = False
    """Whether to keep none inside a list's element that an edit can read again by itself."""
    trying = 0
    """How many alternatives are open. Inside one, a value out of range rules it out."""
    depth = 0
    inflatable = MAX_INFLATED
    is_inflated = False
    values_left = _MOST_INFLATED_VALUES
    """How many more values the lists among inflated bytes may hold."""
    elements = 0
    """How many elements of lists have been read, but for runs of plain numbers."""
    empties = 0
    """How many of those have taken no bytes."""
    reach = 0
    """How far reading had come before it last went back."""
    unread: list[tuple[int, int]] | None = None
    """The offset and size of each stretch that was stepped over and is not padding."""
    goal: object = None
    """The node that is to raise Reached."""
    progress: dict[tuple[object, int], Any] | None = None
    """Where each node's loop stood when the bytes ran out, so that a byte is read only once."""

    def __init__(self, data: bytes | bytearray, base: int = 0) -> None:
        self.data = data
        self.base = self.position = base
        self.end = len(data)
        self._spent = 0

    def advance(self, size: int) -> int:
        """Step over `size` bytes, and say where they start."""
        start = self.position
        if size and not 0 < size <= self.end - start:
            raise self.shortage(size)
        self.position = start + size
        return start

    def shortage(self, size: int) -> BaseException:
        if size < 0:
            return Mismatch(f"a length of {size}", self.position)
        if self.more:
            return Incomplete(self.position + size)
        left = max(0, self.end - self.position)
        return Mismatch(f"needs {size:,} byte{'s' * (size != 1)}, and has {left:,}", self.position)

    def demand_one_of(self, spellings: Collection[bytes], start: int) -> None:
        """The bytes from `start` are too few to read. Fail, or wait for just one more of them."""
        so_far = bytes(self.data[start : self.end])
        if any(spelling.startswith(so_far) for spelling in spellings):
            raise Incomplete(self.end + 1)
        raise Mismatch("is not a value that the grammar allows", start)

    def skip_to(self, end: int) -> None:
        """Step over bytes that no field reads."""
        start = self.reach if self.position < self.reach <= end else self.position
        if start < end:
            self.note_unread(start, end - start)
        self.position = end

    def note_unread(self, start: int, size: int) -> None:
        if self.unread is None:
            self.unread = []
        self.unread.append((start, size))

    def rewind(self, start: int) -> None:
        """Go back to read the same bytes in another way."""
        if self.position - start > _FREE_REREADING:
            self.spend(self.position - start - _FREE_REREADING)
        while self.unread and self.unread[-1][0] >= start:
            self.unread.pop()
        self.position = start

    def spend(self, steps: int = 1) -> None:
        """Account for work that need not use up any bytes."""
        self._spent += steps
        if self._spent > _SPARE_STEPS + _STEPS_PER_BYTE * (len(self.data) - self.base):
            raise self._too_long()

    def count_element(self, size: int) -> None:
        """An element takes far more memory than its bytes, and an empty one takes no bytes."""
        self.elements += 1
        if self.elements > _MOST_ELEMENTS:
            reason = f"has more than {_MOST_ELEMENTS:,} elements in its lists"
            raise Mismatch(reason, self.position, Severity.FINAL)
        if size <= 0:
            self.empties += 1
            if self.empties > _MOST_EMPTY_ELEMENTS:
                raise self._too_long()

    def _too_long(self) -> Mismatch:
        return Mismatch("the grammar loops for too long", self.position, Severity.FINAL)

    def over(self, data: bytes) -> "MessageReader":
        """A reader of bytes that were decoded from this one's. `absorb` it afterwards."""
        inner = MessageReader(data)
        inner.keeps_matches, inner.trying = self.keeps_matches, self.trying
        inner.depth, inner.goal, inner.inflatable = self.depth, self.goal, self.inflatable
        inner.drops_elements, inner.is_inflated = self.drops_elements, self.is_inflated
        inner.values_left = self.values_left
        inner.elements, inner.empties = self.elements, self.empties
        return inner

    def inflated_from(self, size: int) -> None:
        """Be told that these bytes took only `size` on the wire, and may cost only so much."""
        if not self.is_inflated:
            self.is_inflated = True
            self.values_left += _STEPS_PER_BYTE * size

    def room_for(self, values: int) -> int:
        """How many more elements, each of so many values, are sure to be within the limits."""
        room = _MOST_ELEMENTS - self.elements
        return (min(room, self.values_left) if self.is_inflated else room) // values

    def count_values(self, count: int) -> None:
        if self.is_inflated:
            self.values_left -= count
        if self.values_left < 0:
            reason = f"inflates to more than {_MOST_INFLATED_VALUES:,} values"
            raise Mismatch(reason, self.position, Severity.FINAL)

    def absorb(self, inner: "MessageReader") -> None:
        self.inflatable, self.values_left = inner.inflatable, inner.values_left
        self.elements, self.empties = inner.elements, inner.empties
        self.spend(inner._spent // _STEPS_PER_BYTE)

    # The rest is what Construct, and a user's own classes, expect of a stream.

    def read(self, size: int | None = -1) -> bytes:
        self._spent += 1
        if self._spent > _SPARE_STEPS:
            self.spend(0)
        start = self.position
        is_rest = size is None or size < 0
        end = self.end if is_rest else start + size  # type: ignore[operator]
        if is_rest or end > self.end:
            if self.more:
                raise Incomplete(None if is_rest else end)
            end = max(start, self.end)
        self.position = end
        data = self.data[start:end]
        return data if type(data) is bytes else bytes(data)

    def readline(self, size: int = -1) -> bytes:
        newline = _NEWLINE.search(self.data, self.position, self.end)
        if newline and not 0 <= size < newline.end() - self.position:
            size = newline.end() - self.position
        elif self.more and not 0 <= size <= self.end - self.position:
            raise Incomplete(self.end + 1)
        return self.read(size)

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def tell(self) -> int:
        return self.position - self.base

    def seek(self, offset: int, whence: int = 0) -> int:
        if whence == 2 and self.more:
            raise Incomplete(None)
        if whence == 0 and offset < 0:
            raise ValueError(f"negative seek value {offset}")
        self.reach = max(self.reach, self.position)
        self.position = max(0, self.base, (self.base, self.position, self.end)[whence] + offset)
        return self.tell()

    def seekable(self) -> bool:
        return True

    def getvalue(self) -> bytes:
        return bytes(self.data[max(0, self.base) :])
