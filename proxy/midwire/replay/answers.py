"""Pairing live answers with recorded ones, with no I/O.

A live peer answers in another order, with other values, and with more or fewer messages than the
recording has. So an answer is paired with an identical recorded one if there is one, and otherwise
with the oldest of its name. Such a pair is tentative for a while: if the identical answer comes
after all, the stand-in was an extra, and the two sequences are in step again.

A round is all that lies between two sends that had an answer between them.
"""

import itertools
from collections import Counter, OrderedDict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from ..pipeline.message import Item
from .comparator import Answer, Comparator
from .order import Order

GRACE_SECONDS = 0.1
"""How long to hope for a better answer than one that is already here."""
MOST_EARLY = 20_000
MOST_EARLY_BYTES = 16 << 20
FAR = 0.1
SHRINKAGE = 0.25
"""Each time-out in a row is this much of the one before, so that silence is paid for once."""
_TOO_EARLY = (
    f": the peer is over {MOST_EARLY:,} answers or {MOST_EARLY_BYTES >> 20} MiB "
    "ahead of the recording"
)
_MOST_TENTATIVE = 32
_TENTATIVE_ROUNDS = 8


class Answers:
    """What one connection's peer still owes."""

    owed = 0

    @property
    def is_far_ahead(self) -> bool:
        """Whether a good part of the room for answers that came early is taken."""
        raise NotImplementedError

    def expect(self, item: Item, wait: float, in_order: bool) -> None:
        """Take the next recorded answer, for which the recording waited `wait` seconds.

        It is awaited wherever it comes, but with `in_order` another place is a difference.
        """
        raise NotImplementedError

    def arrive(self, item: Item) -> None:
        raise NotImplementedError

    def patience(self, timeout: float, silences: int) -> float | None:
        """How long to wait after `silences` time-outs in a row, or None if nothing is owed."""
        raise NotImplementedError

    def give_up(self, reason: str) -> None:
        """Stop waiting, whether or not anything is owed."""
        raise NotImplementedError

    def next_round(self) -> None:
        pass

    def finish(self) -> None:
        """Report all that was held back."""
        raise NotImplementedError


class _Pool:
    """Answers, to be taken by their likeness or as the oldest of a name."""

    def __init__(self) -> None:
        self.count = self.size = 0
        self.by_name: dict[str, OrderedDict[int, Answer]] = {}
        self._alike: dict[tuple[str, Hashable], deque[int]] = {}
        self._serials = itertools.count()

    def add(self, answer: Answer) -> None:
        serial = next(self._serials)
        self.by_name.setdefault(answer.name, OrderedDict())[serial] = answer
        self._alike.setdefault(answer[:2], deque()).append(serial)
        self.count += 1
        self.size += len(answer.item.data)

    def has(self, like: Answer) -> bool:
        return like[:2] in self._alike

    def take(self, like: Answer) -> Answer | None:
        if not (serials := self._alike.get(like[:2])):
            return None
        named = self.by_name[like.name]
        answer = named.pop(serials.popleft())
        if not serials:
            del self._alike[like[:2]]
        if not named:
            del self.by_name[like.name]
        self.count -= 1
        self.size -= len(answer.item.data)
        return answer

    def take_oldest(self, name: str) -> Answer | None:
        named = self.by_name.get(name)
        return self.take(next(iter(named.values()))) if named else None

    def drain(self) -> Iterator[Answer]:
        while self.by_name and (answer := self.take_oldest(next(iter(self.by_name)))):
            yield answer


@dataclass(eq=False)
class _TentativePair:
    recorded: Answer
    stand_in: Answer | None
    """None if the answer was given up."""
    round: int


class MessageAnswers(Answers):
    def __init__(self, comparator: Comparator) -> None:
        self._comparator = comparator
        self._awaited, self._early, self._left_over = _Pool(), _Pool(), _Pool()
        self._tentative: deque[_TentativePair] = deque()
        self._waits: dict[str, float] = {}
        self._misses: Counter[str] = Counter()
        self._round = 0
        self._order, self._serials = Order(comparator), itertools.count(1)

    @property
    def owed(self) -> int:  # type: ignore[override]
        return self._awaited.count

    @property
    def is_far_ahead(self) -> bool:
        early = self._early
        return early.count > MOST_EARLY * FAR or early.size > MOST_EARLY_BYTES * FAR

    def expect(self, item: Item, wait: float, in_order: bool) -> None:
        recorded = self._comparator.answer(item, next(self._serials) if in_order else 0)
        if live := self._left_over.take(recorded) or self._early.take(recorded):
            self._pair(recorded, live)
        else:
            self._awaited.add(recorded)
            self._waits[recorded.name] = wait

    def arrive(self, item: Item) -> None:
        live = self._comparator.live_answer(item, next(self._serials))
        self._misses.pop(live.name, None)
        if recorded := self._awaited.take(live):
            self._pair(recorded, live)
        elif not self._confirms_tentative(live):
            self._stand_in(live)

    def patience(self, timeout: float, silences: int) -> float | None:
        self._take_stand_ins(self._early)
        names = self._awaited.by_name
        return max((self._patience(name, timeout, silences) for name in names), default=None)

    def give_up(self, reason: str) -> None:
        self._take_stand_ins(self._early)
        self._take_stand_ins(self._left_over)
        self._waits.clear()
        for name, group in itertools.groupby(self._awaited.drain(), lambda answer: answer.name):
            missing = list(group)
            self._misses[name] += 1
            self._comparator.missing(missing[0], reason, len(missing) - 1)
            for recorded in missing:
                self._pair_tentatively(recorded, None)

    def next_round(self) -> None:
        self._round += 1
        while self._tentative and self._tentative[0].round < self._round - _TENTATIVE_ROUNDS:
            self._conclude(self._tentative.popleft())
        for live in self._early.drain():
            self._left_over.add(live)

    def finish(self) -> None:
        while self._tentative:
            self._conclude(self._tentative.popleft())
        for live in itertools.chain(self._left_over.drain(), self._early.drain()):
            self._comparator.unexpected(live)

    def _pair(self, recorded: Answer, live: Answer) -> None:
        self._comparator.compare_alike(recorded, live)
        self._order.pair(recorded, live)

    def _patience(self, name: str, timeout: float, silences: int) -> float:
        if name in self._left_over.by_name:
            return min(timeout, GRACE_SECONDS)
        return (self._waits[name] + timeout) * SHRINKAGE ** max(self._misses[name], silences)

    def _confirms_tentative(self, live: Answer) -> bool:
        pair = next((each for each in self._tentative if each.recorded[:2] == live[:2]), None)
        if pair is None:
            return False
        displaced, recent = pair.stand_in, pair.round == self._round
        if displaced and not recent and self._awaited.has(displaced):
            return False  # two questions got each other's answers, and both are wrong
        self._tentative.remove(pair)
        self._comparator.compare_alike(pair.recorded, live)
        if displaced and recent:
            self._stand_in(displaced)
        elif displaced:
            self._comparator.unexpected(displaced)
        return True

    def _stand_in(self, live: Answer) -> None:
        if recorded := self._awaited.take_oldest(live.name):
            self._pair_tentatively(recorded, live)
            return
        early, left_over = self._early, self._left_over
        early.add(live)
        while (
            early.count + left_over.count > MOST_EARLY
            or early.size + left_over.size > MOST_EARLY_BYTES + len(live.item.data)
        ):
            if left_over.count:
                self._comparator.unexpected(next(left_over.drain()))
            else:
                self._comparator.unexpected(next(early.drain()), _TOO_EARLY)

    def _take_stand_ins(self, pool: _Pool) -> None:
        for name in [name for name in self._awaited.by_name if name in pool.by_name]:
            while name in self._awaited.by_name and (live := pool.take_oldest(name)):
                self._stand_in(live)

    def _pair_tentatively(self, recorded: Answer, stand_in: Answer | None) -> None:
        self._tentative.append(_TentativePair(recorded, stand_in, self._round))
        if len(self._tentative) > _MOST_TENTATIVE:
            self._conclude(self._tentative.popleft())

    def _conclude(self, pair: _TentativePair) -> None:
        if pair.stand_in:
            self._comparator.compare(pair.recorded, pair.stand_in)
