"""When two failures are one bug.

With a stack, or the fatal edges that stand in for one, they are if that is equal. Without one it
is a guess: they are if they end alike, and their shrunk cases break the same message in the same
way.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ...pipeline.message import Message
from ...replay import Verdict
from ...replay.faults import Stack
from ..execute.fatal_edges import edges_in
from ..generate.case import UNKNOWN, Case, Flaw, Step, Summaries, places_in, summarize
from ..mutate.kinds import Kind

_OF_ONE_FIELD = ("range", "not finite", "unknown", "inner number", "illegal", "variant")


class Ending(NamedTuple):
    """All that can be said of a failure without its case."""

    stack: Stack = ()
    kind: str = ""
    status: int | None = None

    @classmethod
    def of(cls, verdict: Verdict) -> "Ending":
        """A stack says it all: whether a target is seen to die of its exception is a race."""
        return cls(verdict.stack) if verdict.stack else cls((), verdict.kind, verdict.status)


def culprit_of(case: Case) -> tuple[Step, Flaw | None]:
    """The last step that is malformed, or else the last of all."""
    for step in reversed(case):
        if step.summary.flaws:
            return step, min(step.summary.flaws, key=lambda flaw: (flaw.field, flaw.kind.name))
    return case[-1], None


@dataclass(frozen=True)
class Identity:
    ending: Ending
    message: str
    last: str
    key: tuple[Any, ...]
    """Equal for the same bug."""
    is_vague: bool
    """It may be a roundabout way to any other bug of that message."""
    family: tuple[Any, ...] | None
    """Many messages that fail alike point to one bug in the code that they share."""
    late_steps: Summaries
    """If the target died late. The time may run out before such a case is shrunk."""

    @classmethod
    def of(cls, verdict: Verdict, case: Case, *, is_late: bool) -> "Identity":
        ending, stack = Ending.of(verdict), verdict.stack
        step, flaw = culprit_of(case)
        name = step.summary.name
        family: tuple[Any, ...] | None
        if flaw:
            trait = _trait(flaw)
            key: tuple[Any, ...] = (name, *trait)
            sizes = [len(each.value) for each in step.mutations if each.kind is Kind.LONG]
            family = None if flaw.value else (*sizes, *trait)  # random edits have nothing in common
        elif len(case) == 2 and step.summary.is_unfamiliar:
            key, family = (UNKNOWN, "bytes", ""), None
        else:
            # Straight after the opening, a message is out of place whichever way its switch is.
            key = tuple(
                (each.summary.name, each.summary.switches if len(case) > 2 else ()) for each in case
            )
            family = ("first",) if len(case) == 1 else None
        is_crowded = len({each.connection for each in case}) > 1
        vague = not stack and (is_crowded or is_vague(case))
        shared = (
            None
            if edges_in(stack)
            else family and (verdict.kind, verdict.status, stack[:1], *family)
        )
        last = name if step is case[-1] else case[-1].summary.name
        steps = summarize(case) if is_late and not stack else ()
        return cls(ending, name, last, (ending, *(() if stack else key)), vague, shared, steps)

    def covers(self, other: "Identity") -> bool:
        ours, theirs = edges_in(self.ending.stack), edges_in(other.ending.stack)
        if ours and theirs:  # a job that has seen fewer edges survived takes more for fatal
            return ours == theirs or (ours < theirs and self.last == other.last)
        alike = self.ending == other.ending and self.message in (other.message, other.last)
        return self.key == other.key or (alike and other.is_vague) or self._is_part_of(other)

    def _is_part_of(self, other: "Identity") -> bool:
        ours, theirs = self.late_steps, other.late_steps
        is_shorter = 0 < len(ours) < len(theirs)
        return is_shorter and self.ending == other.ending and bool(places_in(ours, theirs))


def _trait(flaw: Flaw) -> tuple[str, str]:
    """A number is checked field by field; text and syntax, more often for a whole message."""
    family = flaw.kind.family
    if family == "size":
        return family, flaw.field.partition("[")[0]
    return family, flaw.field if family in _OF_ONE_FIELD else ""


def is_vague(case: Case) -> bool:
    """A mutation that shifts other fields, or is not of the field's own kind, proves little."""
    step, flaw = culprit_of(case)
    if flaw is None or not isinstance(step.item, Message):
        return False
    fields = step.item.view
    if flaw.kind is Kind.MISSING:
        return flaw.field not in ("", *list(fields)[-1:])
    if flaw.kind in (Kind.WRONG_TYPE, Kind.EMPTY):
        return isinstance(fields.get(flaw.field), int) == (flaw.kind is Kind.EMPTY)
    return flaw.kind.family in ("bytes", "truncated", "extra", "edited")
