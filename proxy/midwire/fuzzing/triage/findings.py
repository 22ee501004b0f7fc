"""The folders under `--out`: one for each distinct finding."""

import contextlib
import hashlib
import json
import os
import shutil
from dataclasses import asdict, dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from ...replay.verdict import VerdictKind
from ..plan import Plan
from .identity import Identity

CASE = "case.jsonl"
UNKNOWN_CAUSE = "unknown, as shrinking ran out of time"
_ONE_BUG = 4
"""This many findings of one family are taken for one bug."""


class Certainty(Enum):
    """How far triage has come. The first and third are final only if the time runs out."""

    OUT_OF_TIME = auto()
    NOT_REPRODUCED = auto()
    REPRODUCED = auto()
    SHRUNK = auto()


@dataclass(frozen=True, kw_only=True)
class Finding:
    """As in `finding.json`. It holds no secret."""

    kind: VerdictKind
    cause: str
    signal: str | None
    status: int | None
    seed: int
    case: int
    """Its number in the campaign."""
    message: str | None
    field: str | None
    mutation: str
    steps: list[str]
    reproduced: bool
    shrunk: bool
    output: str
    command: str = ""
    folder: Path = Path()

    @property
    def place(self) -> str:
        return ".".join(filter(None, (self.message, self.field)))

    @property
    def effect(self) -> str:
        return self.cause if self.reproduced else f"{self.cause} (not reproduced)"

    def __str__(self) -> str:
        where = f"at {self.place}, {self.mutation}" if self.message else f"(cause {self.mutation})"
        return f"{self.kind} {where}: the target {self.effect}"


@dataclass(frozen=True)
class FindingDraft:
    """A finding as a worker hands it in, with its capture in a hidden folder."""

    finding: Finding
    identity: Identity

    @property
    def rank(self) -> tuple[bool, bool, bool, int]:
        finding = self.finding
        return (
            not finding.reproduced,
            not finding.shrunk,
            self.identity.is_vague,
            len(finding.steps),
        )


Ticket = tuple[int, int]


class Revision(NamedTuple):
    """It replaces the earlier draft with this ticket, if there is one."""

    ticket: Ticket
    draft: FindingDraft | None


class Findings:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._kept: list[FindingDraft] = []
        self._by_ticket: dict[Ticket, FindingDraft] = {}
        self._general: set[object] = set()

    @property
    def all(self) -> list[Finding]:
        return [draft.finding for draft in self._kept]

    def file(self, revision: Revision) -> None:
        """Keep the better of any two that are one bug."""
        ticket, draft = revision
        earlier = self._by_ticket.pop(ticket, None)
        self._discard([each for each in self._kept if each is earlier])
        if draft is None:
            return
        identity = draft.identity
        kin = [
            each
            for each in self._kept
            if identity.family and each.identity.family == identity.family
        ]
        same = [
            each
            for each in self._kept
            if each.identity.covers(identity) or identity.covers(each.identity)
        ]
        if not same and len(kin) + 1 >= _ONE_BUG:
            self._general.add(identity.family)
        rivals = same or (kin if identity.family in self._general else [])
        best = min([*rivals, draft], key=lambda each: each.rank)
        if best is not draft:
            shutil.rmtree(draft.finding.folder)
        if best is draft or not same:
            self._discard([each for each in rivals if each is not best])
        if best is draft:
            self._by_ticket[ticket] = self._published(draft)
            self._kept.append(self._by_ticket[ticket])

    def _discard(self, drafts: list[FindingDraft]) -> None:
        for draft in drafts:
            self._kept.remove(draft)
            # Another shard, or an earlier campaign, may have got there first.
            if self._is_ours(draft.finding):
                shutil.rmtree(draft.finding.folder, ignore_errors=True)

    def _is_ours(self, finding: Finding) -> bool:
        with contextlib.suppress(OSError):
            return (finding.folder / "finding.json").read_text() == _as_json(finding)
        return False

    def _published(self, draft: FindingDraft) -> FindingDraft:
        """The name comes from the identity, so shards that meet one bug write one folder."""
        finding, hidden = draft.finding, draft.finding.folder
        digest = hashlib.sha256(repr(draft.identity.key).encode()).hexdigest()[:8]
        prefix = finding.kind if finding.reproduced else f"{finding.kind}-suspect"
        if finding.reproduced and not finding.shrunk:  # a later campaign may do better
            prefix += "-unshrunk"
        folder = self._plan.out / f"{prefix}-{digest}"
        finding = replace(finding, folder=folder, command=self._plan.replay_command(folder / CASE))
        with open(os.open(hidden / "finding.json", os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            file.write(_as_json(finding))
        try:
            hidden.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise
            shutil.rmtree(hidden)
        return replace(draft, finding=finding)


def _as_json(finding: Finding) -> str:
    entries = asdict(finding)
    del entries["folder"]
    return json.dumps(entries, indent=2) + "\n"
