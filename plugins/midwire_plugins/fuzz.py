"""Live fuzzing: mutate the messages that `--fuzz` picks, as they pass."""

import random
from collections import Counter

from loguru import logger

from midwire import Handler, Message, Pipeline, Plugin, Selector, UsageError
from midwire.fuzzing import CREDIT, mutate_at_random


class Fuzz(Plugin):
    name = CREDIT
    order = 70

    def start(self, pipeline: Pipeline) -> None:
        options = self._options = pipeline.options
        if not 0 <= options.fuzz_rate <= 1:
            raise UsageError("--fuzz-rate is a share, from 0 to 1")
        self._selectors = pipeline.selectors("--fuzz", options.fuzz)
        self._unmatched = set(self._selectors)
        self._everything = Selector("*", pipeline.protocol)
        self._seed = pipeline.seed
        pipeline.loopback_only |= not options.allow_remote

    def handlers(self) -> list[Handler]:
        """One handler, so that a message which several selectors pick is mutated once."""
        only = self._selectors[0] if len(self._selectors) == 1 else self._everything
        return [Handler(only, self._consider, self.name)]

    def close(self) -> None:
        for selector in self._selectors:
            if selector in self._unmatched:
                logger.warning("--fuzz {} never matched", selector.text)

    def _consider(self, message: Message) -> None:
        paths = []
        for selector in self._selectors:
            if picked := selector.paths(message):
                self._unmatched.discard(selector)
                paths += picked
        if not paths:
            return
        connection = message.connection
        matches = connection.state.setdefault(self, Counter())
        matches[message.sender] += 1
        # Nothing in the key depends on timing, or on what other clients do.
        number = connection.id if self._options.fuzz_each_connection else 0
        rng = random.Random(f"{self._seed} {number} {message.sender} {matches[message.sender]}")
        if rng.random() < self._options.fuzz_rate:
            mutate_at_random(message, paths, rng)
