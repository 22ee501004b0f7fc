"""Finding protocols and plugins. The built-in ones are entry points like anyone else's."""

import os
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import UsageError, describe_failure, suggest
from ..grammar import Protocol
from ..options import FileName, Options
from ..pipeline.pipeline import Pipeline
from . import known_grammars
from .grammar_file import load_grammar, protocol_in, reloader_for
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
    """An installed protocol by its name, or the grammar in a `.py` file. Raises UsageError."""
    if not _is_file_name(name):
        return _installed_protocol(str(name))
    protocol = load_grammar(name)
    known_grammars.remember(Path(name).resolve())
    return protocol


def load_recorded_protocol(name: str) -> Protocol:
    """As `load_protocol`, for a name out of a capture: only a file that this user chose is run."""
    if not _is_file_name(name):
        return _installed_protocol(name)
    if not known_grammars.is_known(Path(name)):
        raise UsageError(
            f"it was recorded with the grammar {name}, which midwire will not run unasked; "
            "name your copy with --protocol FILE, or see the bytes with --protocol raw"
        )
    return load_grammar(name)


def _is_file_name(name: FileName) -> bool:
    return str(name).lower().endswith(".py")


def _installed_protocol(name: str) -> Protocol:
    entry = _group("protocols").get(name.lower())
    if entry is None:
        beside = f"{name}.py"
        known = [beside] if os.path.isfile(beside) else [*protocol_names(), "FILE.py"]
        raise UsageError(f"there is no protocol {name!r}; {suggest(name, known)}")
    found = _load(entry)
    protocol = protocol_in(found) if isinstance(found, ModuleType) else found
    if not isinstance(protocol, Protocol):
        raise UsageError(f"{entry.value} is not a protocol; name a module, or what define() gives")
    protocol.name = entry.name  # it is what a capture records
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
        if live and (reloader := reloader_for(protocol)):
            pipeline.add(reloader)
        for name in map(str, options.plugin):
            if name in modules and not Path(name).is_file():
                plugin = ModulePlugin(name)
                pipeline.add(plugin)
                plugin.adopt(_load(modules[name]), pipeline)
            else:
                pipeline.add(FilePlugin(name))
        built = [_load(entry)(options) for entry in entries.values() if entry.attr]
        for each in sorted(filter(None, built), key=lambda each: each.order):
            pipeline.add(each)
    except BaseException:
        pipeline.close()
        raise
    return pipeline
