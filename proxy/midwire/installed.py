"""Finding protocols and plugins. The built-in ones are entry points like anyone else's."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from .dispatch import describe_failure
from .errors import UsageError, suggest
from .grammar import Protocol
from .options import FileName, Options
from .pipeline import Pipeline
from .scripts import FilePlugin, ModulePlugin

_all_entry_points = cache(entry_points)  # each call reads every installed package's metadata


def _group(kind: str) -> dict[str, EntryPoint]:
    found = _all_entry_points().select(group=f"midwire.{kind}")
    return {entry.name: entry for entry in sorted(found, key=lambda entry: entry.name)}


def _load(entry: EntryPoint) -> Any:
    try:
        return entry.load()
    except Exception as error:
        raise UsageError(f"cannot load {entry.value}: {describe_failure(error)}") from None


def protocol_names() -> list[str]:
    return list(_group("protocols"))


def load_protocol(name: FileName) -> Protocol:
    """An installed protocol by its name. Raises UsageError."""
    entry = _group("protocols").get(str(name).lower())
    if entry is None:
        raise UsageError(
            f"there is no protocol {str(name)!r}; {suggest(str(name), protocol_names())}"
        )
    protocol: Protocol = _load(entry)
    return protocol


def assemble(protocol: Protocol, options: Options, *, live: bool = True) -> Pipeline:
    """A pipeline with the plugins that `options` call for. Raises UsageError.

    An entry point in `midwire.plugins` is either a function from Options to a Plugin or None, which
    is always asked, or a module of handlers, which runs when `--plugin` names it.
    """
    pipeline = Pipeline(protocol, options)
    pipeline.live = live
    entries = _group("plugins")
    modules = {name: entry for name, entry in entries.items() if not entry.attr}
    try:
        for name in map(str, options.plugin):
            if name in modules and not Path(name).is_file():
                pipeline.add(plugin := ModulePlugin(name))
                plugin.adopt(_load(modules[name]), pipeline)
            else:
                pipeline.add(FilePlugin(name))
        for entry in entries.values():
            if entry.attr and (built := _load(entry)(options)):
                pipeline.add(built)
    except BaseException:
        pipeline.close()
        raise
    return pipeline
