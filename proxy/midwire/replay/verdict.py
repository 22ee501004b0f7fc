"""How a target has failed, and how it behaves when it has not."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ..system.signals import signal_name
from .faults import Stack, TargetFault

VerdictKind = Literal["crash", "hang", "error", "invariant", "memory"]


@dataclass(frozen=True)
class Verdict:
    kind: VerdictKind
    cause: str
    """What the target did, such as `was killed by SIGSEGV`."""
    status: int | None = None
    """The exit status; negative for a signal, also one that killed a worker."""
    output: str = ""
    """Its report, or the last that it wrote: escaped, and without the secrets that were played."""
    stack: Stack = field(default=(), repr=False)
    faults: tuple[TargetFault, ...] = field(default=(), repr=False)
    """What it rests on, unless the target itself died or hangs."""

    @property
    def signal(self) -> str | None:
        return signal_name(-self.status) if self.status and self.status < 0 else None

    @property
    def is_clean_exit(self) -> bool:
        return self.kind == "crash" and self.status == 0

    def __str__(self) -> str:
        return f"{self.kind}: the target {self.cause}"


@dataclass(frozen=True)
class Baseline:
    """How a target behaves when nothing is wrong."""

    statuses: frozenset[int] = frozenset()
    """Its exit statuses after the unchanged recording and after a plain disconnect."""
    leaves: bool = False
    """Whether a client exits once its connection has closed."""
    grace: float = 0.0
    """Seconds that a server may take to fail."""
    usual: frozenset[str] = frozenset()
    """The keys of the faults that it has anyway."""
    rests: bool = False
    """Whether it leaves the CPU alone between clients."""
    accepts_early: bool = False
    """Whether its port accepts before it is ready."""
    max_memory: int | None = None
    """The limit, in a finding that passed it."""

    def as_notes(self) -> dict[str, Any]:
        """For the header of a capture."""
        sets = {"statuses": sorted(self.statuses), "usual": sorted(self.usual)}
        return {"baseline": asdict(self) | sets}

    @classmethod
    def from_notes(cls, notes: Any) -> "Baseline | None":
        try:
            kept = notes["baseline"]
            return cls(
                statuses=frozenset(map(int, kept["statuses"])),
                leaves=bool(kept["leaves"]),
                grace=float(kept["grace"]),
                usual=frozenset(map(str, kept.get("usual", ()))),
                rests=bool(kept.get("rests")),
                accepts_early=bool(kept.get("accepts_early")),
                max_memory=int(kept.get("max_memory") or 0) or None,
            )
        except (LookupError, TypeError, ValueError):
            return None


def describe_exit(status: int) -> str:
    return (
        f"exited with status {status}" if status >= 0 else f"was killed by {signal_name(-status)}"
    )
