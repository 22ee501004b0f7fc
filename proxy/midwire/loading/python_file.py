"""A user's Python file, a plugin or a grammar, that can be run again after a save."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from loguru import logger

from ..errors import UsageError, describe_failure, explain
from ..options import FileName
from .watch import Watch


class PythonFile:
    """The modules beside it that it imports are watched and reloaded with it."""

    def __init__(self, path: FileName) -> None:
        self.path = Path(path)
        self._folder = self.path.resolve().parent
        self._helpers: dict[str, Path] = {}
        self.watch = Watch(lambda: [self.path, *self._helpers.values()])

    def load(self) -> ModuleType:
        """Run the file afresh. Raises UsageError with the file, the line and the cause."""
        try:
            source = self.path.read_bytes()
        except OSError as error:
            raise UsageError(f"{self.path}: {explain(error)}") from None
        module = ModuleType(f"midwire_file_{self.path.stem}")
        module.__file__ = str(self.path.resolve())
        if str(self._folder) not in sys.path:
            sys.path.append(str(self._folder))
        for name in self._helpers:
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        sys.modules[module.__name__] = module  # dataclasses look their module up
        before = set(sys.modules)
        # Cached bytecode is trusted to the second, which would miss two quick saves.
        was_off, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            raise UsageError(f"{self.path}: {describe_failure(error)}") from None
        finally:
            sys.dont_write_bytecode = was_off
            self._note_helpers(set(sys.modules) - before)
        return module

    async def reload_on_save(self, use: Callable[[ModuleType], None]) -> None:
        """Hand each saved version to `use`, until cancelled. It may refuse with UsageError."""
        while True:
            await self.watch.wait_for_save()
            try:
                module = self.load()
                if not self.watch.has_changed():
                    use(module)
                    logger.info("reloaded {}", self.path)
            except UsageError as error:
                logger.error("{}; the last good version stays", error)

    def _note_helpers(self, imported: set[str]) -> None:
        for name in imported:
            file = Path(getattr(sys.modules[name], "__file__", None) or "")
            beside = self._folder / name.partition(".")[0]
            if file == beside.with_suffix(".py") or file.is_relative_to(beside):
                self._helpers[name] = file
        self.watch.include_new_paths()
