"""The rules, handlers and plugins that a program adds to a pipeline."""

from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any, Union

from midwire import Handler, Pipeline, Plugin, Selector, Side, UsageError

from ..pipeline.plugin import HandlerFunction, marked_handlers

if TYPE_CHECKING:
    from midwire_plugins.override import Override, Rule

PluginLike = Plugin | ModuleType | HandlerFunction
"""A `Plugin` object, a function that is marked with `@on`, or a module of either."""
Removable = Union["Rule", PluginLike]


class _Handlers(Plugin):
    def __init__(self, handlers: list[Handler]) -> None:
        self._handlers = handlers

    def handlers(self) -> Iterable[Handler]:
        return self._handlers


class Extensions:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._added: list[tuple[object, Plugin]] = []

    def add_rule(self, match: str, sender: Side | None, settings: Mapping[str, Any]) -> "Rule":
        return self._override().add({"match": match, "from": sender or "", **settings})

    def add_handler(self, selector: str, sender: Side | None, function: HandlerFunction) -> None:
        picked = Selector(f"{sender}:{selector}" if sender else selector, self._pipeline.protocol)
        name = getattr(function, "__name__", "handler")
        self._add(function, _Handlers([Handler(picked, function, name)]))

    def add_plugin(self, plugin: PluginLike) -> None:
        is_module = isinstance(plugin, ModuleType)
        values = list(vars(plugin).values()) if is_module else [plugin]
        owner = getattr(plugin, "__name__" if is_module else "__module__", "plugin")
        members = [value for value in values if isinstance(value, Plugin)]
        if handlers := marked_handlers(values, self._pipeline.protocol, owner):
            members.append(_Handlers(handlers))
        if not members:
            raise UsageError(
                f'{plugin!r} is not a plugin; give a function marked with @on("NAME"), '
                "a Plugin object, or a module that holds some"
            )
        for member in members:
            self._add(plugin, member)

    def remove(self, added: Any) -> None:
        if plugins := [plugin for source, plugin in self._added if source == added]:
            self._added = [pair for pair in self._added if pair[0] != added]
            for plugin in plugins:
                self._pipeline.remove(plugin)
        elif added in (override := self._override()).rules:
            override.remove(added)
        else:
            raise UsageError(f"{added!r} was never added, or has been removed already")

    def _add(self, source: object, plugin: Plugin) -> None:
        self._pipeline.add(plugin)
        self._added.append((source, plugin))

    def _override(self) -> "Override":
        from midwire_plugins.override import Override  # only then, to keep start-up short

        return Override.of(self._pipeline)
