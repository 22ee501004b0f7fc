"""Playing one side of a recording against a live peer, and judging what becomes of that peer."""

from .addresses import AddressTexts, listed, placeholder_in
from .harness import Harness, open_harness
from .monitor import OutputRules
from .opening import Opening, as_health_check, opening_of
from .outcome import Difference, Outcome
from .pace import Pace
from .pairing import other_openings, pair
from .replaying import Report, playable, replay
from .settings import START_SECONDS, TargetSettings
from .target import Target
from .verdict import Baseline, Verdict

__all__ = [
    "START_SECONDS",
    "AddressTexts",
    "Baseline",
    "Difference",
    "Harness",
    "Opening",
    "Outcome",
    "OutputRules",
    "Pace",
    "Report",
    "Target",
    "TargetSettings",
    "Verdict",
    "as_health_check",
    "listed",
    "open_harness",
    "opening_of",
    "other_openings",
    "pair",
    "placeholder_in",
    "playable",
    "replay",
]
