"""The corpus on disk: a capture for each kept case, which jobs, shards and later campaigns share.

An entry is named by what it sends and appears whole or not at all, so writers need no lock.
"""

import hashlib
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from loguru import logger

from ..capture import open_capture, write_capture
from ..errors import UsageError
from ..fields.paths import differences
from ..pipeline.message import Item, Message
from ..pipeline.pipeline import Pipeline
from ..replay import playable
from .generate.case import Case, Step
from .generate.recording import Recording
from .generate.seed import Seed
from .generate.thinning import MOST_ITEMS

_MOST_FILES = 20_000


class CorpusFolder:
    def __init__(self, path: Path, seed: Seed, pipeline: Pipeline) -> None:
        self._path, self._seed, self._pipeline = path, seed, pipeline
        self._met: set[str] = set()

    @property
    def size(self) -> int:
        return len(self._met)

    def store(self, conversation: Sequence[Item], recorded: int) -> None:
        """Its first `recorded` steps keep to a recording."""
        items = [each for each in conversation if not (isinstance(each, Message) and each.dropped)]
        sent = [each.redacted().data for each in items if each.sender == self._seed.side]
        name = f"{hashlib.sha256(repr(sent).encode()).hexdigest()[:16]}.jsonl"
        if name in self._met or len(self._met) >= _MOST_FILES or not sent:
            return
        self._met.add(name)
        try:
            write_capture(self._path / name, items, notes={"recorded": recorded})
        except UsageError as error:
            if not (self._path / name).exists():  # or else another job has just stored it
                logger.warning("the corpus is not whole: {}", str(error).replace(name, "*"))

    def new_cases(self) -> Iterator[Case]:
        """Those that others have stored since the last call."""
        try:
            names = {name for name in os.listdir(self._path) if name.endswith(".jsonl")}
        except OSError:
            return
        for name in sorted(names - self._met):
            self._met.add(name)
            try:
                if case := self._read(self._path / name):
                    yield case
            except UsageError as error:
                logger.warning("an entry of the corpus is left out: {}", error)

    def _read(self, path: Path) -> Case:
        capture = open_capture(path, self._pipeline.protocol)
        stored = playable(capture, self._pipeline, self._seed.side)
        items = list(itertools.islice(stored, MOST_ITEMS))
        steps = Recording(items, self._seed.side).steps
        if not steps:
            return ()
        count = capture.notes.get("recorded") if isinstance(capture.notes, dict) else 0
        starts = (each.steps[:count] for each in self._seed.recordings if isinstance(count, int))
        start = max(starts, key=lambda each: _agreement(each, steps), default=[])
        if [step.name for step in start] != [step.name for step in steps[: len(start)]]:
            start = []
        # Live connections had numbers of their own.
        numbers = {
            live.connection: step.connection for live, step in zip(steps, start, strict=False)
        }
        first = self._seed.steps[0].connection
        for step in steps:
            numbers.setdefault(step.connection, max(numbers.values(), default=first - 1) + 1)
        rest = steps[len(start) :]
        return (*start, *(self._as_edit(step).added(numbers[step.connection]) for step in rest))

    def _as_edit(self, step: Step) -> Step:
        """As a change to a known message, where it is one, so that a finding can name the field."""
        item = step.item
        if not isinstance(item, Message):
            endings = {"eof": self._seed.hang_up, "reset": self._seed.reset}
            return endings.get(item.kind, step)
        alike = [each for each in self._seed.alphabet if each.name == step.name]
        alike.sort(key=lambda each: (each.item.data != item.data, each.summary != step.summary))
        if alike and item.view and item.redacted() is item:
            edited = alike[0]
            for path, _, new in differences(edited.shown, item.view):
                edited = edited.with_value(path, new)
            if edited.sent.data == item.data:
                return edited
        return step


def _agreement(recorded: list[Step], live: list[Step]) -> int:
    return sum(one.item.data == other.item.data for one, other in zip(recorded, live, strict=False))
