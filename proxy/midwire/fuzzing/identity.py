"""When two failures are one bug."""

import re
from dataclasses import dataclass
from typing import Any

from ..pipeline.message import Message
from ..replay import Verdict
from .case import UNKNOWN, Case, Flaw, Sketch, Step, places_in, sketch
from .kinds import Kind

_PYTHON_REPORT = re.compile(r"^Traceback \(most recent call last\)|^Current thread 0x", re.M)
_PYTHON_FRAME = re.compile(r'^[ |]*File "(.+?)", line (\d+),? in .*\n?(?:[ |]+(raise .*))?', re.M)
_OTHER_FRAME = re.compile(
    r"^\s*(?:#\d+ 0x\w+ (?:in )?|at )(.+)$|^(\S+): runtime error"
    r"|panicked at (\S+)|^\s+(\S+\.go:\d+)",
    re.M,
)
_VARYING = re.compile(r"'.*'|\".*\"|0x\w+|\d{3,}")
_DEEPEST = 8
_OF_ONE_FIELD = ("range", "not finite", "unknown", "inner number", "illegal", "variant")


def stack_of(verdict: Verdict) -> tuple[str, ...]:
    """Where the target died, innermost first, if its last output says."""
    if verdict.kind == "hang":
        return ()
    output = verdict.output
    if starts := list(_PYTHON_REPORT.finditer(output)):
        report = output[starts[-1].start() :].partition("\n\n")[0]
        frames = _PYTHON_FRAME.findall(report)
        if starts[-1][0].startswith("Traceback"):
            frames.reverse()
        stack = [f"{file.rpartition('/')[2]}:{line}" for file, line, _ in frames]
        if frames and frames[0][2]:  # one `raise` may serve many checks, and only its text tells
            stack.insert(0, _VARYING.sub("", report.rpartition("\n")[2])[:40])
        # A server may log an exception and go on. Then it died of something else.
        is_last = output[starts[-1].start() :].count("\n") - 3 * len(frames) < 8
        return tuple(stack[:_DEEPEST]) if is_last or verdict.signal else ()
    found = ("".join(groups) for groups in _OTHER_FRAME.findall(output))
    return tuple(re.sub(r"0x\w{7,}", "", frame) for frame in found)[:_DEEPEST]


def ending_of(verdict: Verdict) -> tuple[Any, ...]:
    """All that can be said of a failure without its case."""
    return verdict.kind, verdict.status, stack_of(verdict)


def culprit_of(case: Case) -> tuple[Step, Flaw | None]:
    """The last step that is malformed, or else the last of all."""
    for step in reversed(case):
        if step.sketch.flaws:
            return step, min(step.sketch.flaws, key=lambda flaw: (flaw.field, flaw.kind.name))
    return case[-1], None


@dataclass(frozen=True)
class Identity:
    ending: tuple[Any, ...]
    message: str
    last: str
    key: tuple[Any, ...]
    """Equal for the same bug."""
    is_vague: bool
    """It may be a roundabout way to any other bug of that message."""
    family: tuple[Any, ...] | None
    """Many messages that fail alike point to one bug in the code that they share."""
    late_steps: tuple[Sketch, ...]
    """If the target died late. The time may run out before such a case is shrunk."""

    @classmethod
    def of(cls, verdict: Verdict, case: Case, *, is_late: bool) -> "Identity":
        ending, stack = ending_of(verdict), stack_of(verdict)
        step, flaw = culprit_of(case)
        name = step.sketch.name
        family: tuple[Any, ...] | None
        if flaw:
            trait = _trait(flaw)
            key: tuple[Any, ...] = (name, *trait)
            sizes = [len(each.value) for each in step.mutations if each.kind is Kind.LONG]
            family = (*sizes, *trait)
        elif len(case) == 2 and step.sketch.is_stranger:
            key, family = (UNKNOWN, "bytes", ""), None
        else:
            # Straight after the opening, a message is out of place whichever way its switch is.
            key = tuple((each.name, each.sketch.switches * (len(case) > 2)) for each in case)
            family = ("first",) if len(case) == 1 else None
        is_crowded = len({each.connection for each in case}) > 1
        vague = not stack and (is_crowded or is_vague(case))
        shared = family and (verdict.kind, verdict.status, stack[:1], *family)
        last = name if step is case[-1] else case[-1].name
        steps = sketch(case) if is_late and not stack else ()
        return cls(ending, name, last, (ending, *(() if stack else key)), vague, shared, steps)

    def covers(self, other: "Identity") -> bool:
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
    return flaw.kind.family in ("bytes", "truncated", "extra")
