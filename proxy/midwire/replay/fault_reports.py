"""Finding tracebacks, panics and sanitizers' reports in what a program wrote.

A word such as "error" proves nothing: a correct server logs one for each message that it refuses.
So a report is known by the form that a runtime gives it, and as a rule it must have a stack. The
stack also tells one bug from another, which the message cannot, as it often quotes the input.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from . import tracebacks
from .faults import DEEPEST, FaultKind, TargetFault

_LONGEST_LINE = 400
"""Only this much of a line is read, which bounds the work of each pattern."""
_TITLE_LINES = 6
"""How far above its stack a title is sought: a message may have line breaks."""

_PYTHON_DUMP = re.compile(r"^Fatal Python error: ([A-Za-z -]+)")
_ASYNCIO_CONTEXT = re.compile(r"\w+: <")
_SANITIZER_HEAD = re.compile(r"(?:ERROR|WARNING): (\w+Sanitizer): ([\w-]+)")
_SANITIZER_FRAME = re.compile(r"^\s+#\d+ (?:0x\w+ +)?(?:in )?(.+)")
_GO_HEAD = re.compile(r"goroutine \d+ .*\[running.*\]:$")
_GO_FRAME = re.compile(r"^\s+(\S+\.(?:go|s):\d+)")
_RUST_HEAD = re.compile(r"thread '.*' (?:\(\d+\) )?panicked at (?:'.*', )?(\S+:\d+:\d+)")
_RUST_TRACE = re.compile(r"\s|stack backtrace:|note: ")
_RUBY_HEAD = re.compile(r"^(\S+:\d+):in [`'].*\(([A-Z][\w:]+)\)$")
_AT_FRAME = re.compile(r"^\s+at (\S.*?)(?: \{)?$")  # JavaScript, the JVM and .NET
_AT_PLACE = re.compile(r":(?:line )?\d+\)?$|\((?:Unknown Source|Native Method)\)$")
_AT_MORE = re.compile(r"\s+\S|Caused by: |\}$")
_EXCEPTION = re.compile(r"\b(?:[A-Z]\w*)?(?:Error|Exception)\b(?! in thread)")
_NO_EXCEPTION = re.compile(r"Warning\b|^Trace\b")
_RUNTIME_FRAME = re.compile(r"\bnode:|/src/runtime/|^runtime/|^java\.base/")
_ONE_LINE = {
    "undefined behaviour": re.compile(r"(?P<place>[^\s:]+:\d+:\d+): runtime error: "),
    "a failed assertion": re.compile(r"(?P<place>[^\s:]+:\d+): .*Assertion .* failed"),
    "a corrupt heap or stack": re.compile(
        r"^\*\*\* .* detected \*\*\*|^(?:free|malloc|realloc)\(\): |^double free or corruption"
    ),
    "a panic": re.compile(
        r"runtime error: (?:index|slice|invalid memory|integer|makeslice|hash of|negative shift)"
        r"|assignment to entry in nil map|interface conversion: "
        r"|\b(?i:panic(?:: | serving | recovered| caught| occurred)|(?:caught|recovered) panic"
        r"|recovered(?: from(?: a)? panic| from:| in [a-z]|: |\. error))"
    ),
    "an uncaught exception": re.compile(
        r"(?i:uncaught ?exception|unhandled ?(?:promise ?)?rejection)\b|\bUncaught \w*Error\b"
    ),
}
# Every report has one of these. Most output has none, and is spared the patterns.
_HINTS = (
    *("traceback", "fatal python", "sanitizer", "goroutine", "panic", ":in ", "  at ", "\tat "),
    *("runtime error", "assertion", "***", "(): ", "double free", "nil map", "conversion:"),
    *("recovered", "uncaught", "unhandled"),
)
_QUOTED_OR_NUMBER = re.compile(r"'.*'|\".*\"|\S*\d\S*")
_WORD = re.compile(r"\b(?:[A-Z]?[a-z]{2,20}|[A-Z]{3,12})\b")


class FaultReport(NamedTuple):
    """A fault, and the lines that tell of it."""

    fault: TargetFault
    start: int
    end: int
    marks: tuple[str, ...]
    """What it was known by. If the target was sent all of these, it has only repeated them."""
    is_complete: bool = True
    traceback: tracebacks.Traceback | None = None


Lines = Sequence[str]


def find_reports(lines: Lines) -> list[FaultReport]:
    """In their order, and none overlapping."""
    short = [line[:_LONGEST_LINE].rstrip() for line in lines]
    lowered = "\n".join(short).lower()
    if not any(hint in lowered for hint in _HINTS):
        return []
    reports: list[FaultReport] = []
    taken: set[int] = set()
    for reader in _READERS:
        number = 0
        while number < len(short):
            report = None if number in taken else reader(short, number)
            if report:
                reports.append(report)
                taken.update(range(report.start, report.end))
            number = report.end if report else number + 1
    reports.sort(key=lambda report: report.start)
    for number, before in enumerate(reports[:-1], 1):  # its heading may be another's last line
        reports[number] = reports[number]._replace(start=max(reports[number].start, before.end))
    return [_with_text(report, lines) for report in reports]


def find_matches(lines: Lines, patterns: Sequence[re.Pattern[str]]) -> Iterator[FaultReport]:
    for pattern in patterns:
        for number, line in enumerate(lines):
            if found := pattern.search(line):
                start = found.start()
                stack = (_first_words(line[start : start + _LONGEST_LINE], 4) or pattern.pattern,)
                name = f"a line that matches {pattern.pattern!r}"
                detail = _first_words(line[:_LONGEST_LINE], 20)
                fault = TargetFault(FaultKind.MATCH, name, stack, line, line, detail)
                # With a little of what follows, or a word that both sides use would be an echo.
                yield FaultReport(fault, number, number + 1, (line[start : found.end() + 8],))


def untangle(mixture: FaultReport, earlier: Iterable[FaultReport]) -> list[FaultReport]:
    """The reports that a mixture of Python's tracebacks is made of. `earlier` ones were whole."""
    assert mixture.traceback
    known = {report.traceback: report for report in earlier if report.traceback}
    found, rest = tracebacks.split(mixture.traceback, list(known))
    parts = [known[each] for each in found]
    if rest.frames and rest.heads:
        stack = tracebacks.sole_stack(rest)[:DEEPEST]
        for title in rest.titles or ("",):
            name = tracebacks.name_in(title)
            fault = replace(mixture.fault, name=name, stack=stack, title=title)
            parts.append(mixture._replace(fault=fault))
    return parts


def _python_traceback(lines: Lines, start: int) -> FaultReport | None:
    if not tracebacks.HEAD.search(lines[start]):
        return None
    found, end, is_complete, is_mixed = tracebacks.read(lines, start)
    if not found.frames:
        return None
    # An exception that was raised while another was handled stands for both.
    last_head = max(n for n in range(start, end) if tracebacks.HEAD.search(lines[n]))
    stack: list[str] = []
    source = ""
    for number in range(last_head, end):
        if frame := tracebacks.FRAME.search(lines[number]):
            stack.insert(0, tracebacks.place_of(frame))
            source = "".join(lines[number + 1 : number + 2])[max(0, frame.start() - 2) :].strip()
    title = found.titles[-1] if found.titles else ""
    if re.fullmatch(r"raise [^'\"]+", source):  # it may serve many checks, and only its text tells
        stack[0] += f" {_first_words(title.partition(':')[2], 3).lower()}"
    name = tracebacks.name_in(title)
    fault = TargetFault(FaultKind.REPORT, name, tuple(stack[:DEEPEST]), title, is_mixed=is_mixed)
    marks = "Traceback (most recent call last)", found.frames[-1].partition(":")[0]
    while start and _ASYNCIO_CONTEXT.match(lines[start - 1]):
        start -= 1
    return FaultReport(fault, _with_heading(lines, start), end, marks, is_complete, found)


def _python_dump(lines: Lines, start: int) -> FaultReport | None:
    """What `faulthandler` writes for a signal: every thread, each innermost first."""
    if not (head := _PYTHON_DUMP.match(lines[start])):
        return None
    end = _run_end(lines, start + 1, re.compile(r"$|  |(?:Current t|T)hread 0x|Stack \(").match)
    current = next((n for n in range(start, end) if lines[n].startswith("Current")), start)
    last = _run_end(lines, current + 1, lambda line: line.startswith(" "))
    frames = filter(None, map(tracebacks.FRAME.search, lines[current:last]))
    stack = tuple(map(tracebacks.place_of, frames))[:DEEPEST]
    fault = TargetFault(FaultKind.FATAL_REPORT, head[1].strip(), stack, lines[start])
    return FaultReport(fault, start, end, (head[0],))


def _sanitizer(lines: Lines, start: int) -> FaultReport | None:
    if not (head := _SANITIZER_HEAD.search(lines[start])):
        return None
    summary = _run_end(lines, start + 1, lambda line: not line.startswith("SUMMARY: "))
    first = _run_end(lines, start, lambda line: not _SANITIZER_FRAME.match(line))
    if first - start > _TITLE_LINES:
        return None
    frames = filter(None, map(_SANITIZER_FRAME.match, lines[first:summary]))
    stack = tuple(re.sub(r"0x\w{7,}| \(BuildId.*", "", frame[1]) for frame in frames)
    stack = stack[: _run_end(lines, first, _SANITIZER_FRAME.match) - first][:DEEPEST]
    lives_on = head[1] in ("LeakSanitizer", "ThreadSanitizer")
    name = head[1] if lives_on else f"{head[1]}: {head[2]}"
    kind = FaultKind.REPORT if lives_on else FaultKind.FATAL_REPORT
    end = min(summary + 1, len(lines))
    is_mixed = any(map(_SANITIZER_HEAD.search, lines[start + 1 : summary]))  # by another process
    stack = () if is_mixed else stack
    fault = TargetFault(kind, f"a report of {name}", stack, lines[start], is_mixed=is_mixed)
    return FaultReport(fault, start, end, (head[0],), is_complete=summary < len(lines))


def _go_stack(lines: Lines, start: int) -> FaultReport | None:
    """Each frame is two lines: a function, and its file."""
    if not _GO_HEAD.search(lines[start]):
        return None
    end, places = start + 1, []
    while end + 1 < len(lines) and (frame := _GO_FRAME.match(lines[end + 1])):
        places.append((frame[1], f"{_file_name(frame[1])} {lines[end].rpartition('(')[0]}"))
        end += 2
    if not places:
        return None
    stack = [place for path, place in places if not _RUNTIME_FRAME.search(path)]
    above = range(start, max(-1, start - _TITLE_LINES), -1)
    first = next((n for n in above if re.search("(?i)panic|recover|error", lines[n])), start)
    fault = TargetFault(FaultKind.REPORT, "a panic", tuple(stack[:DEEPEST]), lines[first])
    return FaultReport(fault, first, end, ("goroutine ", _file_name(places[0][0])))


def _rust_panic(lines: Lines, start: int) -> FaultReport | None:
    if not (head := _RUST_HEAD.search(lines[start])):
        return None
    has_message = lines[start].endswith(":")  # on the next line, since Rust 1.73
    first_end = start + 2 if has_message else start + 1
    fault = TargetFault(FaultKind.REPORT, "a panic", (head[1],), " ".join(lines[start:first_end]))
    end = _run_end(lines, min(first_end, len(lines)), _RUST_TRACE.match)
    return FaultReport(fault, start, end, ("panicked at", head[1]), first_end <= len(lines))


def _ruby_backtrace(lines: Lines, start: int) -> FaultReport | None:
    if not (head := _RUBY_HEAD.match(lines[start])):
        return None
    end = _run_end(lines, start + 1, re.compile(r"\s+from ").match)
    fault = TargetFault(FaultKind.REPORT, head[2], (_file_name(head[1]),), lines[start])
    return FaultReport(fault, start, end, (head[1], head[2]))


def _at_stack(lines: Lines, first: int) -> FaultReport | None:
    if not first or not _AT_FRAME.match(lines[first]) or _AT_FRAME.match(lines[first - 1]):
        return None
    last = _run_end(lines, first, _AT_FRAME.match)
    frames = [frame[1] for frame in map(_AT_FRAME.match, lines[first:last]) if frame]
    start = first - 1
    for number in range(first - 1, max(-1, first - _TITLE_LINES), -1):
        if _AT_FRAME.match(lines[number]) or _NO_EXCEPTION.search(lines[number]):
            break
        if _EXCEPTION.search(lines[number]):
            start = number
            break
    if _NO_EXCEPTION.search(lines[start]) or not any(map(_AT_PLACE.search, frames)):
        return None
    own = [frame for frame in frames if not _RUNTIME_FRAME.search(frame)] or frames
    stack = tuple(re.sub(r"[^\s(]*/", "", frame) for frame in own[:DEEPEST])
    end = _run_end(lines, last, _AT_MORE.match)
    causes = [line for line in lines[last:end] if line.startswith("Caused by: ")]
    names = _EXCEPTION.findall(re.sub(r"(?i)uncaught ?exception", "", lines[start]))
    name = names[0] if names else "an exception"
    fault = TargetFault(FaultKind.REPORT, name, stack, " ".join([lines[start], *causes]))
    return FaultReport(fault, _with_heading(lines, start), end, (frames[0],))


def _one_line(lines: Lines, number: int) -> FaultReport | None:
    line = lines[number]
    for name, pattern in _ONE_LINE.items():
        if found := pattern.search(line):
            place = found.groupdict().get("place")
            stack = (_file_name(place) if place else _first_words(line[found.start() :], 5),)
            fault = TargetFault(FaultKind.REPORT, name, stack, line)
            return FaultReport(fault, number, number + 1, (found[0],))
    return None


_READERS = (
    _sanitizer,
    _python_dump,
    _python_traceback,
    _rust_panic,
    _go_stack,
    _ruby_backtrace,
    _at_stack,
    _one_line,
)


def _with_heading(lines: Lines, start: int) -> int:
    """A logger puts its own message on the line above."""
    return start - 1 if start and lines[start - 1] else start


def _with_text(report: FaultReport, lines: Lines) -> FaultReport:
    text = "\n".join(lines[report.start : report.end])
    return report._replace(fault=replace(report.fault, text=text))


def _run_end(lines: Lines, start: int, belongs: Callable[[str], object]) -> int:
    return next((n for n in range(start, len(lines)) if not belongs(lines[n])), len(lines))


def _file_name(path: str) -> str:
    return path.rpartition("/")[2]


def _first_words(text: str, count: int) -> str:
    """Without quotations and numbers, which are likely to come from the input."""
    return " ".join(_WORD.findall(_QUOTED_OR_NUMBER.sub("", text))[:count])
