"""The folders under `--out`: one for each distinct finding."""

import contextlib
import hashlib
import json
import os
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from .identity import Identity
from .plan import Plan

CASE = "case.jsonl"
_ONE_BUG = 4
"""This many findings of one family are taken for one bug."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """As in `finding.json`. It holds no secret."""

    kind: Literal["crash", "hang"]
    cause: str
    signal: str | None
    status: int | None
    seed: int
    case: int
    """Its number in the campaign."""
    message: str
    field: str | None
    mutation: str
    steps: list[str]
    reproduced: bool
    output: str
    command: str = ""
    folder: Path = Path()

    def __str__(self) -> str:
        place = ".".join(filter(None, (self.message, self.field)))
        doubt = "" if self.reproduced else " (not reproduced)"
        return f"{self.kind} at {place}, {self.mutation}: the target {self.cause}{doubt}"


@dataclass(frozen=True)
class Draft:
    """A finding as a job hands it in, with its capture in a hidden folder."""

    ticket: tuple[int, int]
    """A later draft with the same ticket replaces this one."""
    finding: Finding
    identity: Identity

    @property
    def rank(self) -> tuple[bool, bool, int]:
        return not self.finding.reproduced, self.identity.is_vague, len(self.finding.steps)


class Findings:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._kept: list[Draft] = []
        self._general: set[object] = set()

    @property
    def all(self) -> list[Finding]:
        return [draft.finding for draft in self._kept]

    def file(self, draft: Draft) -> None:
        """Keep the better of any two that are one bug."""
        self._discard([each for each in self._kept if each.ticket == draft.ticket])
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
            self._kept.append(self._published(draft))

    def _discard(self, drafts: list[Draft]) -> None:
        for draft in drafts:
            self._kept.remove(draft)
            # Another shard, or an earlier campaign, may have got there first.
            if self._is_ours(draft.finding):
                shutil.rmtree(draft.finding.folder, ignore_errors=True)

    def _is_ours(self, finding: Finding) -> bool:
        with contextlib.suppress(OSError):
            return (finding.folder / "finding.json").read_text() == _as_json(finding)
        return False

    def _published(self, draft: Draft) -> Draft:
        """The name comes from the identity, so shards that meet one bug write one folder."""
        finding, hidden = draft.finding, draft.finding.folder
        digest = hashlib.sha256(repr(draft.identity.key).encode()).hexdigest()[:8]
        words = [finding.kind, *["suspect"] * (not finding.reproduced), digest]
        folder = self._plan.out / "-".join(words)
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
