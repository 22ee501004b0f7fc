"""Which case has each number of a campaign."""

from collections.abc import Iterable, Iterator

from .case import Case, Step, any_element
from .deterministic import deterministic_changes
from .havoc import HavocStage
from .seed import Seed

_MOST_DRAWS = 200


class CaseGenerator:
    """The first numbers are the deterministic stage's, and mean the same to every worker."""

    def __init__(self, seed: Seed, random_seed: int, shard: tuple[int, int], worker: int) -> None:
        index, count = shard
        self._seed = seed
        self._changes = deterministic_changes(seed, random_seed)[(index - 1) % count :: count]
        self.havoc = HavocStage(seed, f"{random_seed} {index % count}/{count} {worker}")
        self.deterministic_cases = len(self._changes)
        self.fields = fields_in(step for change in self._changes for step in change.new)
        """All that the deterministic stage mutates."""

    def is_deterministic(self, number: int) -> bool:
        return number <= self.deterministic_cases

    def candidates(self, number: int) -> Iterator[Case]:
        """The case for `number`, and in the havoc stage others, should that one be no use."""
        if self.is_deterministic(number):
            yield self._changes[number - 1].case(self._seed)
        else:
            for _ in range(_MOST_DRAWS):
                yield self.havoc.next_case()


def fields_in(steps: Iterable[Step]) -> set[tuple[str, str]]:
    return {(step.name, any_element(each.path)) for step in steps for each in step.mutations}
