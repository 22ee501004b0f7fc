"""How far a campaign has come: what each worker says, and the sum of it."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .coverage import Reach, Trace
from .generate.case import Case, fields_in
from .triage.findings import Finding

FieldName = tuple[str, str]
"""A message's name and the path of a field in it."""

NO_ANSWER = "(no answer)"
_MOST_FIELDS = 2000
_MOST_ANSWERS = 32
_MOST_SAMPLES = 512


@dataclass
class Campaign:
    """How far a campaign has come."""

    seed: int
    findings: list[Finding] = field(default_factory=list)
    cases: int = 0
    deterministic_cases: int = 0
    """How many the deterministic stage has."""
    fields_covered: int = 0
    fields: int = 0
    seconds: float = 0.0
    coverage: str | None = None
    """Where coverage comes from, if there is any: `AFL++` or `Python`."""
    edges: int = 0
    new_edges: int = 0
    """Those that the recordings do not reach."""
    last_new_edge: float | None = None
    """Seconds into the campaign."""
    kept: int = 0
    """Entries in the corpus."""
    report: Path | None = None
    """The HTML page, once the campaign has ended."""

    def describe_reach(self) -> str:
        if not self.coverage:
            return "no coverage"
        if self.last_new_edge is None:
            return "no edge beyond the recording"
        edges = f"{self.new_edges:,} edge{'' if self.new_edges == 1 else 's'}"
        return f"{edges} beyond the recording (the last at {self.last_new_edge:.0f} s)"


@dataclass
class WorkDone:
    """What a worker has done since it last said, and then where it stands."""

    cases: int = 0
    tried: Counter[FieldName] = field(default_factory=Counter)
    drawn: Counter[tuple[FieldName, str]] = field(default_factory=Counter)
    deterministic_cases: int = 0
    fields: set[FieldName] = field(default_factory=set)
    coverage: str | None = None
    recorded: Trace = 0
    seen: Trace = 0
    kept: int = 0

    def note_tried(self, case: Case) -> None:
        self.tried.update(fields_in(case))

    def note_answers(self, case: Case, gists: list[str]) -> None:
        """`case` has one changed step, which drew these."""
        for name in set(fields_in(case)):
            self.drawn.update((name, gist) for gist in gists or [NO_ANSWER])


class ProgressSample(NamedTuple):
    seconds: float
    cases: int
    new_edges: int
    kept: int


class CampaignTally:
    def __init__(self, seed: int) -> None:
        self.campaign = Campaign(seed)
        self.tried: dict[FieldName, int] = {}
        self.drawn: dict[FieldName, Counter[str]] = {}
        self.samples = [ProgressSample(0, 0, 0, 0)]
        self._reach = Reach()
        self._interval = 0.1

    def add(self, done: WorkDone, seconds: float) -> None:
        campaign = self.campaign
        for name, count in (dict.fromkeys(done.fields, 0) | done.tried).items():
            if name in self.tried or name in done.fields or len(self.tried) < _MOST_FIELDS:
                self.tried[name] = self.tried.get(name, 0) + count
        for (name, gist), count in done.drawn.items():
            answers = self.drawn.setdefault(name, Counter()) if name in self.tried else Counter()
            answers[gist if gist in answers or len(answers) < _MOST_ANSWERS else "(others)"] += (
                count
            )
        campaign.cases += done.cases
        campaign.deterministic_cases, campaign.fields = done.deterministic_cases, len(done.fields)
        campaign.fields_covered = sum(self.tried[name] > 0 for name in done.fields)
        campaign.coverage, campaign.kept = done.coverage, max(campaign.kept, done.kept)
        self._reach.add_recording(done.recorded)
        self._reach.add(done.seen)
        if (new_edges := self._reach.beyond_recording) > campaign.new_edges:
            campaign.last_new_edge = seconds
        campaign.edges, campaign.new_edges = self._reach.edges, new_edges
        self._sample(ProgressSample(seconds, campaign.cases, new_edges, campaign.kept))

    def _sample(self, sample: ProgressSample) -> None:
        """The latest is always there; earlier ones are thinned as the campaign goes on."""
        if (
            self.samples[1:]
            and self.samples[-1].seconds - self.samples[-2].seconds < self._interval
        ):
            self.samples.pop()
        self.samples.append(sample)
        if len(self.samples) > _MOST_SAMPLES:
            self.samples, self._interval = self.samples[::2], 2 * sample.seconds / _MOST_SAMPLES
