"""Keeping a case that has reached something new: confirmed, trimmed, stored, and built upon."""

from collections.abc import Awaitable, Callable

from ..pipeline.message import Message
from .corpus_folder import CorpusFolder
from .coverage import CoverageProbe
from .execute.executor import Executor
from .feedback import Feedback, News
from .generate.case import Case, changed_places, unchanged_steps
from .generate.generator import CaseGenerator
from .mutate.dictionary import Dictionary, WordSource
from .mutate.edits import as_bytes
from .triage.shrinking import fewest

_MOST_TRIMS = 16
_MOST_ROUNDS = 6
"""One burst may hold several new things."""
_LONGEST = 64
"""Changed steps in a case that is kept."""


class _TargetFailed(Exception):
    pass


class Keeper:
    """`play` plays a case as any other is, and says whether the target has survived it."""

    def __init__(
        self,
        executor: Executor,
        feedback: Feedback,
        generator: CaseGenerator,
        words: Dictionary,
        folder: CorpusFolder,
        probe: CoverageProbe,
        play: Callable[[Case], Awaitable[bool]],
    ) -> None:
        self._executor, self._feedback, self._generator = executor, feedback, generator
        self._words, self._folder, self._probe, self._play = words, folder, probe, play
        self._logs_comparisons = False

    async def start_from(self, case: Case) -> None:
        """Sweep the last step of `case`, which is a part of a recording or a message it lacks."""
        self._probe.clear_comparisons()
        if not self._probe.source or await self._play(case):
            comparisons = self._probe.comparisons()
            self._logs_comparisons |= bool(comparisons)
            self._generator.sweeps.add(case, len(case) - 1, comparisons)

    async def consider(self, case: Case, *, is_stored: bool = False) -> bool:
        """Whether `case`, which has just been played, was news. A stored one is trimmed already."""
        news = self._feedback.news(case)
        if news is None:
            return False
        try:
            # Without coverage, a small change is kept as it is: every play costs a case.
            if is_stored or not (self._probe.source or len(changed_places(case)) > 2):
                await self._keep(case, news, is_stored=is_stored)
                return True
            return await self._keep_trimmed(case, news)
        except _TargetFailed:
            return False

    async def _keep_trimmed(self, case: Case, news: News) -> bool:
        was_stuck = self._executor.was_stuck
        is_steady = await self._shows(case, news)
        if was_stuck and self._executor.was_stuck:  # and so would be all that is made of it
            self._feedback.keep()
            return False
        if not is_steady:
            self._feedback.dismiss(news)
            again = self._feedback.news(case)
            if not (again and again.features < news.features):
                return False
            news = again
        is_burst = len(changed_places(case)) > 2
        for _ in range(_MOST_ROUNDS):
            # All the news of a burst could be kept only by keeping all its steps that had any.
            wanted = self._one_of(news) if is_burst else news
            trimmed = await self._trimmed(case, wanted) if news.is_major or is_burst else case
            if trimmed is not self._executor.latest and not await self._shows(trimmed, wanted):
                self._feedback.dismiss(wanted)
                break
            await self._keep(trimmed, wanted, is_stored=False)
            if not (is_burst and news.is_major and await self._play(case)):
                break
            if not (rest := self._feedback.news(case)):
                break
            news = rest
        return True

    def _one_of(self, news: News) -> News:
        return news._replace(features=frozenset([min(news.features, key=repr)]))

    async def _shows(self, case: Case, news: News) -> bool:
        if not await self._play(case):
            raise _TargetFailed
        return self._feedback.still_shows(news)

    async def _trimmed(self, case: Case, news: News) -> Case:
        """The recorded steps before the first change stay, or go together: they set up a state."""
        tries = iter(range(_MOST_TRIMS))

        async def shows(shorter: Case) -> bool:
            return next(tries, None) is not None and await self._shows(shorter, news)

        changed, start = changed_places(case), unchanged_steps(case)
        if not changed:
            return case
        # The shortest start that shows it ends in the step that matters.
        low, high = changed[0] + 1, len(case)
        while low < high:
            middle = low if len(changed) == 1 and low == changed[0] + 1 else (low + high) // 2
            low, high = (low, middle) if await shows(case[:middle]) else (middle + 1, high)
        case = case[:high]
        if not self._generator.changes_sequence:
            return case
        if len(case) > start + 1:
            alone = (*case[:start], case[-1])
            case = alone if await shows(alone) else await fewest(case, shows, start)
        is_stateless = self._executor.harness.connector.network.datagrams
        if is_stateless and 0 < start < len(case) and await shows(case[start:]):
            return case[start:]
        return case

    async def _keep(self, case: Case, news: News, *, is_stored: bool) -> None:
        generator, features = self._generator, self._feedback.keep()
        if not isinstance(case[-1].item, Message):  # nothing could be stacked on after a hang-up
            case = case[:-1]
        changed = changed_places(case)
        is_slow = any(each.is_slow for step in case for each in step.mutations)
        if not case or len(changed) > _LONGEST or is_slow:
            return
        generator.corpus.add(case, features)
        if not is_stored:
            self._folder.store(self._executor.conversation, unchanged_steps(case))
        if not (news.is_major and changed and isinstance(case[changed[-1]].item, Message)):
            return
        self.learn_words()
        comparisons = []
        if self._logs_comparisons:  # only a place's last few are logged, so the case ends here
            self._probe.clear_comparisons()
            if not await self._play(case[: changed[-1] + 1]):
                return
            comparisons = self._probe.comparisons()
        generator.build_on(case, changed[-1], comparisons)

    def learn_words(self) -> None:
        for gist in self._executor.gists():
            self._words.add_words_of(as_bytes(gist), WordSource.ANSWER)
        for constant in self._probe.constants():
            if isinstance(constant, int):
                self._words.add(constant, WordSource.PROGRAM)
            else:
                self._words.add_string(constant)
