"""Whether a case has reached something new: told by coverage, or else by the target's answers."""

import itertools
from collections import Counter
from collections.abc import Collection, Hashable
from typing import NamedTuple, Protocol

from .coverage import Reach, Trace, edges_of
from .execute.executor import Executor
from .generate.case import Case, changed_places

_MOST_FEATURES = 20_000
_MOST_ALIKE = 24
_GENERAL = 12
"""What one case draws for this many unknown commands is the answer to any."""
_MOST_CHANGES = 2
"""With more changed steps than this, another count or order says nothing."""


class News(NamedTuple):
    """What a case was the first to reach."""

    features: frozenset[Hashable]
    is_major: bool
    """More than another count of an edge, or another order of answers."""
    trace: Trace = 0


class Feedback(Protocol):
    """Each method speaks of the case that the executor has played last."""

    def news(self, case: Case) -> News | None: ...
    def still_shows(self, news: News) -> bool: ...
    def keep(self) -> Collection[Hashable]:
        """What it has reached is news no more. Gives all of that."""

    def dismiss(self, news: News) -> None:
        """It did not come again."""


class EdgeFeedback:
    def __init__(self, executor: Executor, reach: Reach) -> None:
        self._executor, self._reach = executor, reach
        self._doubted: Counter[Hashable] = Counter()

    def news(self, case: Case) -> News | None:
        trace = self._executor.trace
        if not (counts := self._reach.news(trace)):
            return None
        if edges := self._reach.new_edges(trace):
            return News(frozenset(edges_of(edges)), True, edges)
        if len(changed_places(case)) > _MOST_CHANGES:
            return None
        return News(frozenset(edges_of(counts)), False, counts)

    def still_shows(self, news: News) -> bool:
        if news.is_major:  # a shorter case passes the edge less often
            return news.features.issubset(edges_of(self._reach.new_edges(self._executor.trace)))
        return self._executor.trace & news.trace == news.trace

    def keep(self) -> Collection[Hashable]:
        self._reach.add(self._executor.trace)
        return edges_of(self._reach.steady(self._executor.trace))

    def dismiss(self, news: News) -> None:
        """A server's state may be why, so an edge counts as unsteady only the second time."""
        if not news.is_major or any(self._doubted[each] for each in news.features):
            self._reach.compare_runs(news.trace, news.trace & self._executor.trace)
            self._reach.add(news.trace)
        self._doubted.update(news.features)


class AnswerFeedback:
    """A feature is what an answer says: alone, after another, or to a message of some name."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._met: set[Hashable] = set()
        self._alike: Counter[Hashable] = Counter()

    def news(self, case: Case) -> News | None:
        unmet = self._features() - self._met
        for kind, count in Counter(each[:2] for each in unmet if each[0] == "to").items():
            if count >= _GENERAL:
                self._alike[kind] = _MOST_ALIKE
        new = frozenset(filter(self._has_room, unmet))
        if major := frozenset(each for each in new if each[0] != "after"):
            return News(major, True)
        return News(new, False) if new and len(changed_places(case)) <= _MOST_CHANGES else None

    def still_shows(self, news: News) -> bool:
        return news.features.issubset(self._features())

    def keep(self) -> Collection[Hashable]:
        features = set(filter(self._has_room, self._features()))
        self._note(features)
        return features

    def dismiss(self, news: News) -> None:
        self._note(news.features)

    def _note(self, features: Collection[Hashable]) -> None:
        for each in features:
            if each not in self._met:
                assert isinstance(each, tuple)
                self._met.add(each)
                self._alike[each[:2]] += 1

    def _has_room(self, feature: tuple[str, str, str]) -> bool:
        """Every unknown command draws the same refusal, and an echo may say anything."""
        has_room = len(self._met) < _MOST_FEATURES and self._alike[feature[:2]] < _MOST_ALIKE
        return has_room or feature in self._met

    def _features(self) -> set[tuple[str, str, str]]:
        gists = self._executor.gists()
        features = {("says", " ".join(gist.split()[:2]), gist) for gist in gists}
        features |= {("after", gist, before) for before, gist in itertools.pairwise(gists)}
        paired = self._executor.answer_to_each(gists)
        features |= {("to", gist, step.summary.name) for step, gist in paired}
        return features
