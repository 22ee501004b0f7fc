"""Playing one side of a recording against a live peer, and judging what becomes of that peer."""

from .opening import Opening, as_health_check, opening_of
from .outcome import Difference, Outcome
from .pace import Pace
from .replaying import Report, replay
from .rig import START_SECONDS, Rig, open_rig
from .target import Target
from .verdict import Baseline, Verdict

__all__ = [
    "START_SECONDS",
    "Baseline",
    "Difference",
    "Opening",
    "Outcome",
    "Pace",
    "Report",
    "Rig",
    "Target",
    "Verdict",
    "as_health_check",
    "open_rig",
    "opening_of",
    "replay",
]
