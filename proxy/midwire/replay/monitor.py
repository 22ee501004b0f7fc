"""Collecting a target's faults, and leaving out those that are no finding. It does no I/O.

A fault counts unless:

- it is usual: the unchanged recording or a plain disconnect causes it too;
- it is an error of a lost connection, such as a broken pipe. Any write may raise one, so no control
  run could meet every stack that they come with;
- the target has only repeated text that it was sent;
- `--allow-output` matches it;
- it is known: a campaign has its finding, and need not stop for it again.
"""

import re
from collections import deque
from collections.abc import Iterable, Sequence

from ..errors import UsageError
from .fault_reports import FaultReport, find_matches, find_reports, untangle
from .faults import FaultKind, Stack, TargetFault

OUTPUT_BYTES = 16 << 10
_LONGEST_LINE = 64 << 10
_MOST_LINES = 1000
"""Of one report."""
_CONTEXT_LINES = 8
"""A report may go on after this many other lines, and its title may be as far above its stack."""
_MOST_FAULTS = 64
_MOST_TRACEBACKS = 256
_MOST_SENT = 256
_SENT_BYTES = 16 << 10
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_DISCONNECT = re.compile(
    r"broken ?pipe|connection ?(?:reset|abort|closed|lost)|\bE(?:PIPE|CONNRESET|CONNABORTED)\b"
    r"|IncompleteRead|SSLEOFError|\bEOF(?:Error|Exception)\b|Unexpected ?Eof|is not connected"
    r"|(?:Broken|Closed)ResourceError|ClosedChannelException|write after end|socket hang up"
    r"|socket has been ended|closed network connection|ERR_STREAM_PREMATURE_CLOSE",
    re.IGNORECASE,
)


class OutputRules:
    """`--fail-on` and `--allow-output`. Raises UsageError."""

    def __init__(self, fail_on: Iterable[str] = (), allow_output: Iterable[str] = ()) -> None:
        self.fail_on = _compiled("--fail-on", fail_on)
        self.allowed = _compiled("--allow-output", allow_output)

    def as_arguments(self) -> list[str]:
        options = {"--fail-on": self.fail_on, "--allow-output": self.allowed}
        return [
            word
            for option, patterns in options.items()
            for pattern in patterns
            for word in (option, pattern.pattern)
        ]


class Monitor:
    def __init__(self, rules: OutputRules | None = None) -> None:
        self.usual: set[str] = set()
        """Keys of faults, loose ones or exact."""
        self.known: set[Stack] = set()
        self._rules = rules or OutputRules()
        self._sent: deque[bytes] = deque(maxlen=_MOST_SENT)
        self._whole: dict[str, FaultReport] = {}
        """The tracebacks that nothing was mixed into, by key. They outlast the target."""
        self.reset()

    def reset(self) -> None:
        """Forget a target that has been stopped."""
        self._tail, self._was_cut = bytearray(), False
        self._unfinished_line = b""
        self._forget_faults()

    def note_sent(self, data: bytes) -> None:
        self._sent.append(data[:_SENT_BYTES])

    def add(self, fault: TargetFault) -> None:
        if len(self._faults) < _MOST_FAULTS and self.counts(fault):
            self._faults.setdefault(fault.key, fault)

    def feed(self, data: bytes) -> None:
        """Take more of the target's output."""
        self._tail += data
        if len(self._tail) > 2 * OUTPUT_BYTES:
            del self._tail[:-OUTPUT_BYTES]
            self._was_cut = True
        whole, newline, rest = (self._unfinished_line + data).rpartition(b"\n")
        self._unfinished_line = rest[:_LONGEST_LINE]
        if newline:
            self._lines += _lines_of(whole)
            self._scan()

    @property
    def faults(self) -> list[TargetFault]:
        """Those that count, in their order."""
        return [*self._faults.values(), *filter(self.counts, self._latest_faults)]

    @property
    def is_reporting(self) -> bool:
        """Whether the output ends in the middle of a report."""
        return bool(self._latest and not self._latest.is_complete)

    @property
    def final_stack(self) -> Stack:
        """Where a target died that has exited. Even a broken pipe may be what killed it."""
        last = self._latest and self._latest.fault
        if last and not (last.is_mixed or self._is_usual(last)):
            return last.stack
        return next((fault.stack for fault in reversed(self.faults) if fault.stack), ())

    @property
    def output(self) -> str:
        """The end of the output, with its secrets."""
        text = _COLOURS.sub("", self._tail.decode(errors="replace"))
        if self._was_cut and "\n" in text:  # half a line may hold half a secret
            return text.partition("\n")[2]
        return text

    def take(self) -> list[TargetFault]:
        faults = self.faults
        self._forget_faults()
        return faults

    def counts(self, fault: TargetFault) -> bool:
        is_known = fault.kind is not FaultKind.FATAL_REPORT and fault.stack in self.known
        return not (is_known or self._is_usual(fault))

    def _is_usual(self, fault: TargetFault) -> bool:
        return fault.key in self.usual or fault.loose_key in self.usual

    def _forget_faults(self) -> None:
        self._faults: dict[str, TargetFault] = {}
        self._lines: list[str] = []
        self._latest: FaultReport | None = None
        """One at the end of `_lines`, which is read again with the next output."""
        self._latest_faults: list[TargetFault] = []

    def _scan(self) -> None:
        lines = self._lines
        reports = find_reports(lines)
        reports += _outside(reports, find_matches(lines, self._rules.fail_on))
        reports.sort(key=lambda report: report.end)
        done = max([len(lines) - _CONTEXT_LINES, 0, *(report.end for report in reports)])
        for report in reports:
            is_whole = report.traceback and report.is_complete and not report.fault.is_mixed
            if is_whole and len(self._whole) < _MOST_TRACEBACKS:
                self._whole[report.fault.key] = report
        self._latest, self._latest_faults = None, []
        if reports and _may_go_on(reports[-1], len(lines)):
            self._latest = reports.pop()
            self._latest_faults = self._faults_in(self._latest)
            done = self._latest.start
        for report in reports:
            for fault in self._faults_in(report):
                self.add(fault)
        del lines[:done]

    def _faults_in(self, report: FaultReport) -> list[TargetFault]:
        parts = [report]
        if report.traceback and report.fault.is_mixed:
            parts = untangle(report, self._whole.values())
        return [part.fault for part in parts if self._stands(part)]

    def _stands(self, report: FaultReport) -> bool:
        fault = report.fault
        if _is_disconnect(fault) or any(each.search(fault.text) for each in self._rules.allowed):
            return False
        marks = [mark.encode(errors="replace") for mark in report.marks]
        return not all(any(mark in data for data in self._sent) for mark in marks)


def _compiled(option: str, patterns: Iterable[str]) -> list[re.Pattern[str]]:
    compiled = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        try:
            compiled.append(re.compile(pattern, re.MULTILINE))
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(f"{option}: {pattern!r} is no regular expression: {error}") from None
    return compiled


def _lines_of(data: bytes) -> list[str]:
    lines = []
    for line in _COLOURS.sub("", data.decode(errors="replace")).split("\n"):
        if line.startswith("{"):  # a log in JSON has a whole stack in one string
            line = line.replace(r"\n", "\n").replace(r"\t", "\t").replace(r"\"", '"')
        lines += line.removesuffix("\r").split("\n")
    return lines


def _is_disconnect(fault: TargetFault) -> bool:
    return fault.kind is FaultKind.REPORT and bool(_DISCONNECT.search(fault.title))


def _may_go_on(report: FaultReport, line_count: int) -> bool:
    return line_count - report.end < _CONTEXT_LINES and line_count - report.start < _MOST_LINES


def _outside(reports: Sequence[FaultReport], matches: Iterable[FaultReport]) -> list[FaultReport]:
    """A line within a report is no second fault."""
    counted = (report for report in reports if not _is_disconnect(report.fault))
    taken = {number for report in counted for number in range(report.start, report.end)}
    return [match for match in matches if match.start not in taken]
