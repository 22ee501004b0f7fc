"""The rules of one run: from the command line, from a file, and added while it runs."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from loguru import logger

from midwire import Handler, Pipeline, Plugin, Selector, Side, UsageError, Watch

from .rule import Rule


class Override(Plugin):
    name = "override"
    order = 20

    @classmethod
    def of(cls, pipeline: Pipeline) -> "Override":
        """The pipeline's rules, which are started now if it had none."""
        return pipeline.find_or_add(cls)

    def start(self, pipeline: Pipeline) -> None:
        self._pipeline, self._protocol = pipeline, pipeline.protocol
        options = pipeline.options
        self._from_file: list[Rule] = []
        self._others = [self._from_option("--set", text) for text in options.set]
        self._others += [self._from_option("--drop", text) for text in options.drop]
        self._path = None if options.rules is None else Path(options.rules)
        if path := self._path:
            self._watch = Watch(lambda: [path])
            self._from_file = self._read(path)
            self._warn_if_empty()
        self._seed_rules()

    @property
    def rules(self) -> list[Rule]:
        """In the order that they apply: the file's first, so that the command line wins."""
        return [*self._from_file, *self._others]

    def add(self, table: Mapping[str, Any]) -> Rule:
        """Add a rule after all others. Raises UsageError."""
        rule = Rule(table, self._pipeline.protocol)
        self._others.append(rule)
        self._seed_rules()
        self._pipeline.refresh()
        return rule

    def remove(self, rule: Rule) -> None:
        (self._others if rule in self._others else self._from_file).remove(rule)
        self.switch(rule, on=False)

    def switch(self, rule: Rule, *, on: bool) -> None:
        rule.enabled = on
        if not on:
            rule.withdraw()
        self._pipeline.refresh()

    def handlers(self) -> list[Handler]:
        if self._protocol is not self._pipeline.protocol:
            self._follow_new_grammar()
        return [
            Handler(rule.selector, rule.apply, self.name, tests_itself=rule.only_sets)
            for rule in self.rules
            if rule.enabled
        ]

    def unbroken(self, sender: Side) -> Iterator[bytes]:
        for rule in self.rules:
            if rule.enabled and rule.selector.sender in (None, sender):
                yield from rule.patterns

    async def run(self) -> None:
        while self._path:
            await self._watch.wait_for_save()
            try:
                rules = self._read(self._path)
            except UsageError as error:
                logger.error("{}; the old rules stay", error)
                continue
            if not self._watch.has_changed():
                self._reload(rules)
                logger.info("reloaded {}", self._path)
                self._warn_if_empty()

    def close(self) -> None:
        for rule in self.rules:
            if rule.never_matched:
                logger.warning("{} never matched: no message had all that it names", rule.label)

    def _read(self, path: Path) -> list[Rule]:
        from .rules_file import read_rules  # most runs have no file, and need no TOML

        return read_rules(path, self._pipeline.protocol)

    def _warn_if_empty(self) -> None:
        if not self._from_file:
            logger.warning("{} holds no rules", self._path)

    def _reload(self, rules: list[Rule]) -> None:
        """A rule that the save left alone keeps its counts and the messages that it holds."""
        old: dict[str, list[Rule]] = {}
        for rule in self._from_file:
            old.setdefault(repr(rule.table), []).append(rule)
        self._from_file = []
        for rule in rules:
            unchanged = old.get(repr(rule.table))
            kept = unchanged.pop(0) if unchanged else rule
            kept.label = rule.label
            self._from_file.append(kept)
        for gone in old.values():
            for rule in gone:
                rule.withdraw()
        self._seed_rules()
        self._pipeline.refresh()

    def _follow_new_grammar(self) -> None:
        self._protocol = self._pipeline.protocol
        for rule in self.rules:
            try:
                rule.check_against(self._protocol)
            except UsageError as error:
                logger.error("{} does not fit the new grammar: {}", rule.label, error)

    def _seed_rules(self) -> None:
        for rule in self.rules:
            if rule.is_random:
                rule.seed = self._pipeline.seed

    def _from_option(self, option: str, text: str) -> Rule:
        table: dict[str, Any]
        try:
            if option == "--set":
                text, value = Selector.split(text)
                # The empty path is the matched field itself, and the value is still text.
                table = {"match": text, "set": {"": value}, "typed": False}
            else:
                table = {"match": text, "drop": True}
            table["force"] = self._pipeline.options.force
            return Rule(table, self._pipeline.protocol, label=f"{option} {text}")
        except UsageError as error:
            raise UsageError(f"{option}: {error}") from None
