"""The state of one reading of a message, and what comes of it."""

from typing import TYPE_CHECKING, Any

from construct import ConstructError, Container, ExplicitError

from ...errors import DecodeError, describe_failure
from ...fields.paths import FieldPath, format_path

if TYPE_CHECKING:
    from .node import Node

FAILURES = (Exception, SystemExit)
"""What a grammar may raise. Even its `sys.exit()` costs only a message."""

MAX_INFLATED = 16 << 20
_MOST_INFLATED_VALUES = 500_000
_SPARE_STEPS = 100_000
_STEPS_PER_BYTE = 8
_LONGEST_REASON = 200


class Piece:
    """What one node read from `data[start:end]`."""

    __slots__ = ("data", "end", "native", "node", "parts", "plain", "start", "step")

    def __init__(
        self, node: "Node", reader: "Reader", start: int, native: Any, plain: Any, parts: Any = ()
    ) -> None:
        self.node = node
        self.data = reader.data
        self.start = start
        self.end = reader.position
        self.native = native
        """The value as Construct gives it, which the grammar's own functions expect."""
        self.plain = plain
        """The value as a field."""
        self.parts: list[Piece] = parts
        self.step: str | int | None = None
        """Its key or index, if it is a field."""

    def raw(self) -> bytes:
        return bytes(self.data[self.start : self.end])


class Misfit(Exception):
    """Bytes that do not fit. On its way out it gathers its path, and the pieces read before it."""

    def __init__(self, reason: str, offset: int, *, final: bool = False) -> None:
        self.reason = reason
        self.offset = offset
        self.final = final
        """Whether `Select` and `GreedyRange` must not try something else."""
        self.path: FieldPath = ()
        self.inner_field = ""
        """The place below `path`, inside a `Format`."""
        self.read: list[tuple[FieldPath, Piece]] = []
        self.culprit: str | None = None
        """The earlier field that is to blame, until it is found."""

    @classmethod
    def of(cls, error: BaseException, offset: int) -> "Misfit":
        if isinstance(error, Misfit):
            return error
        return cls(explain(error), offset, final=isinstance(error, ExplicitError | RecursionError))

    def within(self, step: str | int | None, earlier: list[Piece]) -> "Misfit":
        if step is not None:
            self.path = (step, *self.path)
            self.read = [((step, *path), piece) for path, piece in self.read]
        self.read[:0] = [((), piece) for piece in earlier]
        if self.culprit:
            self._blame(earlier, ())
        return self

    def _blame(self, pieces: list[Piece], path: FieldPath, start: int | None = None) -> None:
        """`start` is that of the bytes from which `pieces` were unpacked, if they were."""
        for piece in reversed(pieces):
            place = path if piece.step is None else (*path, piece.step)
            here = piece.start if start is None else start
            if self.culprit and piece.step == self.culprit:
                self.path, self.offset, self.culprit = place, here, None
            elif self.culprit and piece.parts:
                self._blame(
                    piece.parts, place, start if piece.parts[0].data is piece.data else here
                )

    def as_decode_error(self) -> DecodeError:
        field, inner = format_path(self.path), self.inner_field
        dot = "." if field and inner and not inner.startswith("[") else ""
        return DecodeError(self.reason, field + dot + inner, self.offset)


def explain(error: BaseException) -> str:
    """An exception from Construct or from the grammar's own code, on one line."""
    if isinstance(error, ConstructError):
        return (str(error).rpartition("\n")[2] or type(error).__name__)[:_LONGEST_REASON]
    return f"the grammar raised {describe_failure(error)}"[:_LONGEST_REASON]


# These two pass through a grammar's own `except Exception`.
class Incomplete(BaseException):
    """The bytes must reach `needed` before reading can go on; None means as far as they go."""

    def __init__(self, needed: int | None) -> None:
        self.needed = needed


class Reached(BaseException):
    """A reading that was only after `answer` has found it."""

    def __init__(self, answer: Any) -> None:
        self.answer = answer


class Reader:
    """A message that starts at `base`. It is also the stream that Construct's own classes read."""

    more = False
    """Whether bytes may yet follow `end`."""
    keeps_pieces = False
    """Whether to keep the pieces that only spans and edits need."""
    is_sparing = False
    """Whether to keep none inside a list's element that an edit can read again by itself."""
    trying = 0
    """How many alternatives are open. Inside one, a value out of range rules it out."""
    depth = 0
    inflatable = MAX_INFLATED
    is_inflated = False
    values_left = _MOST_INFLATED_VALUES
    """How many more values the lists among inflated bytes may hold."""
    goal: "Node | None" = None
    """The node that is to raise Reached."""
    progress: "dict[tuple[Node, int], Any] | None" = None
    """Where loops stood when the bytes ran out, so that each byte is read only once."""

    def __init__(self, data: bytes | bytearray, base: int = 0) -> None:
        self.data = data
        self.base = self.position = base
        self.end = len(data)
        self._spent = 0

    def advance(self, size: int) -> int:
        """Step over `size` bytes, and say where they start."""
        start = self.position
        if not 0 <= size <= self.end - start:
            raise self.shortage(size)
        self.position = start + size
        return start

    def shortage(self, size: int) -> BaseException:
        if size < 0:
            return Misfit(f"a length of {size}", self.position)
        if self.more:
            return Incomplete(self.position + size)
        left = max(0, self.end - self.position)
        return Misfit(f"needs {size:,} byte{'s' * (size != 1)}, and has {left:,}", self.position)

    def spend(self, steps: int = 1) -> None:
        """Account for work that need not use up any bytes."""
        self._spent += steps
        if self._spent > _SPARE_STEPS + _STEPS_PER_BYTE * (len(self.data) - self.base):
            raise Misfit("the grammar loops for too long", self.position, final=True)

    def over(self, data: bytes) -> "Reader":
        """A reader of bytes that were decoded from this one's. `absorb` it afterwards."""
        inner = Reader(data)
        inner.keeps_pieces, inner.trying = self.keeps_pieces, self.trying
        inner.depth, inner.goal, inner.inflatable = self.depth, self.goal, self.inflatable
        inner.is_sparing, inner.is_inflated = self.is_sparing, self.is_inflated
        inner.values_left = self.values_left
        return inner

    def inflated_from(self, size: int) -> None:
        """Be told that these bytes took only `size` on the wire, and may cost only so much."""
        if not self.is_inflated:
            self.is_inflated = True
            self.values_left += _STEPS_PER_BYTE * size

    def count_values(self, count: int) -> None:
        self.values_left -= count
        if self.values_left < 0:
            reason = f"inflates to more than {_MOST_INFLATED_VALUES:,} values"
            raise Misfit(reason, self.position, final=True)

    def absorb(self, inner: "Reader") -> None:
        self.inflatable, self.values_left = inner.inflatable, inner.values_left
        self.spend(inner._spent // _STEPS_PER_BYTE)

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

    def tell(self) -> int:
        return self.position - self.base

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = max(self.base, (self.base, self.position, self.end)[whence] + offset)
        return self.tell()

    def getvalue(self) -> bytes:
        return bytes(self.data[self.base :])


def outermost_context(parameters: dict[str, Any], *, parsing: bool) -> Any:
    context = Container(parameters, _parsing=parsing, _building=not parsing, _sizing=False)
    context["_params"] = context
    return context
