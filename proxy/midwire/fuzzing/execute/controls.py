"""Control runs: whether the target fails in the same way with no change at all.

They are made only once there is a failure to explain, so a healthy target never pays for them.
"""

from collections.abc import Iterator

from ...pipeline.message import Item
from ...replay.disconnects import disconnects, faults_after
from ..generate.deterministic import places_of
from .executor import Executor, Load
from .retries import LATE_SECONDS


class Controls:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._recording = tuple(executor.seed.steps)
        self.has_tried_disconnects = False
        self._survived = Load()

    async def try_disconnects(self) -> None:
        """Learn the faults that come of breaking off the recording, or of playing it again."""
        executor = self._executor
        await executor.restart()
        faults = await faults_after(executor.harness, self._scripts())
        cause = "a plain disconnect or the unchanged recording"
        executor.profile.accept(executor.harness, faults, cause)
        self.has_tried_disconnects = True

    async def try_waiting(self, seconds: float) -> None:
        """Learn the faults that come this long after the unchanged recording, as from a timer."""
        executor = self._executor
        await executor.restart()
        if failure := await executor.attempt(self._recording, seconds):
            faults = failure.verdict.faults
            executor.profile.accept(executor.harness, faults, "the unchanged recording")

    async def exits_by_design(self, load: Load) -> bool:
        """Whether as much unchanged traffic as `load` also makes the server exit with status 0."""
        executor, harness = self._executor, self._executor.harness
        if _covers(self._survived, load):
            return False
        await executor.restart()
        while not (_covers(executor.load, load) or harness.has_exited()):
            await executor.play(self._recording)
        await harness.wait_until(harness.has_exited, LATE_SECONDS)
        if is_by_design := harness.exit_status() == 0:
            executor.profile.client_limit = min(load.connections, executor.load.connections)
        else:
            self._survived = load
        await executor.restart()
        return is_by_design

    def _scripts(self) -> Iterator[list[Item]]:
        seed = self._executor.seed
        steps, script = self._recording, self._executor.script
        yield script(steps)
        yield script(steps)
        for place in sorted({0, *places_of(seed, seed.recordings[0])}):
            due = steps[place].item if place < len(steps) else seed.hang_up.item
            cuts = 1, len(due.data) // 2, len(due.data) - 1
            yield from disconnects(self._executor.harness, script(steps[:place]), due, cuts)


def _covers(load: Load, other: Load) -> bool:
    return load.connections >= other.connections and load.messages >= other.messages
