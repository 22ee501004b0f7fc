"""What counts as a crash or a hang."""

import re
import signal
from dataclasses import dataclass
from typing import Any, Literal

# Python's and Node's tracebacks, the sanitizers, and the panics of Go, Rust and Java.
_REPORT = re.compile(
    r"^Traceback \(most recent call last\)|^[ \t]+at .+:\d+(?::\d+)?\)?$"
    r"|Sanitizer:|: runtime error: |^goroutine \d+ \[|^thread .* panicked at ",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Verdict:
    kind: Literal["crash", "hang"]
    cause: str
    """What the target did, such as `was killed by SIGSEGV`."""
    status: int | None = None
    """The exit status; negative for a signal."""
    output: str = ""
    """The last that the target wrote: escaped, and without the secrets that were played."""

    @classmethod
    def of_exit(cls, status: int, output: str) -> "Verdict":
        cause = f"exited with status {status}" if status >= 0 else f"was killed by {_name(-status)}"
        return cls("crash", cause, status, output)

    @property
    def signal(self) -> str | None:
        return _name(-self.status) if self.status and self.status < 0 else None

    def __str__(self) -> str:
        return f"{self.kind}: the target {self.cause}"


@dataclass(frozen=True)
class Baseline:
    """How a target behaves when nothing is wrong."""

    statuses: frozenset[int] = frozenset()
    """A client's exit statuses after the unchanged recording and after a plain disconnect."""
    leaves: bool = False
    """Whether a client exits once its connection has closed."""
    grace: float = 0.0
    """Seconds that a server may take to die."""

    def as_notes(self) -> dict[str, Any]:
        """For the header of a capture."""
        kept = {"statuses": sorted(self.statuses), "leaves": self.leaves, "grace": self.grace}
        return {"baseline": kept}

    @classmethod
    def from_notes(cls, notes: Any) -> "Baseline | None":
        try:
            kept = notes["baseline"]
            statuses = frozenset(map(int, kept["statuses"]))
            return cls(statuses, bool(kept["leaves"]), float(kept["grace"]))
        except (LookupError, TypeError, ValueError):
            return None


def holds_report(output: str) -> bool:
    """Whether `output` has a traceback or a sanitizer's report."""
    return bool(_REPORT.search(output))


def _name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
