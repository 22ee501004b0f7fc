"""Finding protocols and plugins. The built-in ones are entry points like anyone else's."""

import os
from collections.abc import Collection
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
from .framing_advice import FramingAdvisor
from .grammar_file import DataReloader, load_grammar, protocol_in, reloader_for
from .protocol_options import GivenOptions, made_with, options_of, refuse_unused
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


def load_protocol(name: FileName, /, **options: FileName) -> Protocol:
    """An installed protocol by its name, or the grammar in a `.py` file. Raises UsageError.

    `options` are those of the protocol itself, such as `proto` and `framing`.
    """
    if not _is_file_name(name):
        return _installed_protocol(str(name), options)
    refuse_unused(str(name), options, ())
    protocol = load_grammar(name)
    known_grammars.remember(Path(name).resolve())
    return protocol


def load_recorded_protocol(name: str, /, **options: FileName) -> Protocol:
    """As `load_protocol`, for a name out of a capture: only a file that this user chose is run."""
    if not _is_file_name(name):
        return _installed_protocol(name, options)
    refuse_unused(name, options, ())
    if not known_grammars.is_known(Path(name)):
        raise UsageError(
            f"it was recorded with the grammar {name}, which midwire will not run unasked; "
            "name your copy with --protocol FILE, or see the bytes with --protocol raw"
        )
    return load_grammar(name)


def with_options(protocol: Protocol, /, **options: FileName) -> Protocol:
    """`protocol`, loaded again with these options in place of its own. Raises UsageError."""
    refuse_unused(protocol.name, options, protocol.known_options)
    if not protocol.known_options:
        return protocol
    return _installed_protocol(protocol.name, {**protocol.options, **options})


def known_options(name: FileName) -> Collection[str]:
    """The options that the protocol called `name` takes. Raises UsageError."""
    entry = _group("protocols").get(str(name).lower())
    found = entry and _load(entry)
    return options_of(found) if callable(found) else ()


def _is_file_name(name: FileName) -> bool:
    return str(name).lower().endswith(".py")


def _installed_protocol(name: str, options: GivenOptions) -> Protocol:
    entry = _group("protocols").get(name.lower())
    if entry is None:
        beside = f"{name}.py"
        known = [beside] if os.path.isfile(beside) else [*protocol_names(), "FILE.py"]
        raise UsageError(f"there is no protocol {name!r}; {suggest(name, known)}")
    found = _load(entry)
    if callable(found):
        protocol = made_with(found, entry.name, options)
    else:
        refuse_unused(entry.name, options, ())
        protocol = protocol_in(found) if isinstance(found, ModuleType) else found
    if not isinstance(protocol, Protocol):
        raise UsageError(f"{entry.value} is not a protocol; name a module, or what define() gives")
    protocol.name = entry.name  # it is what a capture records
    return protocol


def framing_advisor(protocol: Protocol) -> FramingAdvisor | None:
    """An observer that says which `--framing` would fit, if `protocol` cuts streams by one."""
    is_uncut = protocol.name == "raw" and not protocol.options
    if "framing" not in protocol.known_options or is_uncut:
        return None
    return FramingAdvisor(cache(lambda framing: with_options(protocol, framing=framing)))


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
        if live and protocol.files and protocol.known_options:
            pipeline.add(DataReloader(with_options))
        if advisor := framing_advisor(protocol):
            pipeline.add(advisor)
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
