"""A user's grammar file, and reloading it when it is saved."""

import copy
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from weakref import WeakKeyDictionary

import trio
from loguru import logger

from ..errors import UsageError, describe_failure
from ..grammar import Protocol
from ..grammar.definition.discovery import discover
from ..options import FileName
from ..pipeline.pipeline import Pipeline
from ..pipeline.plugin import Plugin
from ..selectors.matching import Selector
from .python_file import PythonFile
from .scripts import ModulePlugin
from .watch import Watch

_files: "WeakKeyDictionary[Protocol, PythonFile]" = WeakKeyDictionary()


def load_grammar(path: FileName) -> Protocol:
    """Raises UsageError with the file, the line and the cause."""
    file = PythonFile(path)
    return _protocol_of(file, file.load())


def _protocol_of(file: PythonFile, module: ModuleType) -> Protocol:
    try:
        protocol = copy.copy(protocol_in(module))  # it may be one that the file only imports
    except Exception as error:
        raise UsageError(f"{file.path}: {describe_failure(error)}") from None
    if getattr(protocol, "name", module.__name__) == module.__name__:
        protocol.name = file.path.stem
    protocol.source = file.path.resolve()
    _files[protocol] = file
    return protocol


def protocol_in(module: ModuleType) -> Protocol:
    """What `module` declares, or else what its structs can only mean. Raises UsageError."""
    variables = vars(module)
    declared = {name: value for name, value in variables.items() if isinstance(value, Protocol)}
    if len(set(declared.values())) > 1 and "protocol" not in declared:
        raise UsageError(f"it holds several protocols. Add: protocol = {list(declared)[-1]}")
    if declared:
        return declared.get("protocol") or declared.popitem()[1]
    return discover(variables)


def reloader_for(protocol: Protocol) -> Plugin | None:
    return _Reloader(_files[protocol]) if protocol in _files else None


class _Reloader(Plugin):
    def __init__(self, file: PythonFile) -> None:
        self.name = file.path.name
        self._file = file

    def start(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    async def run(self) -> None:
        await self._file.reload_on_save(self._reload)

    def _reload(self, module: ModuleType) -> None:
        _change_to(_protocol_of(self._file, module), self._pipeline, self._file.path)


class DataReloader(Plugin):
    """Has the protocol made again, by `remake`, when one of its `files` is saved."""

    def __init__(self, remake: Callable[[Protocol], Protocol]) -> None:
        self._remake = remake

    def start(self, pipeline: Pipeline) -> None:
        self._pipeline, self._file = pipeline, pipeline.protocol.files[0]
        self._watch = Watch(lambda: pipeline.protocol.files)
        self.name = self._file.name

    async def run(self) -> None:
        while True:
            await self._watch.wait_for_save()
            try:
                protocol = await trio.to_thread.run_sync(self._remake, self._pipeline.protocol)
                if not self._watch.has_changed():
                    _change_to(protocol, self._pipeline, self._file)
                    self._watch.include_new_paths()
                    logger.info("reloaded {}", self._file)
            except UsageError as error:
                logger.error("{}; the last good version stays", error)


def _change_to(protocol: Protocol, pipeline: Pipeline, file: Path) -> None:
    if protocol.transport != pipeline.protocol.transport:
        raise UsageError(f"{file}: a change of transport needs a restart")
    if protocol.unframed and not pipeline.protocol.unframed:
        raise UsageError(f"{file}: {protocol.unframed}")
    try:
        for selector in pipeline.secret_selectors:
            Selector(selector.text, protocol)
    except UsageError as error:
        raise UsageError(f"{file}: --secret would hide nothing: {error}") from None
    pipeline.use(protocol)
    pipeline.refresh()
    scripts = [plugin for plugin in pipeline.plugins if isinstance(plugin, ModulePlugin)]
    for handler in (handler for script in scripts for handler in script.handlers()):
        try:
            Selector(handler.selector.text, protocol)
        except UsageError as error:
            logger.warning("{} no longer matches: {}", handler.name, error)
