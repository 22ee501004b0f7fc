"""The user's own plugins: a module's `@on` functions and `Plugin` objects."""

from types import ModuleType

from loguru import logger

from ..options import FileName
from ..pipeline.pipeline import Pipeline
from ..pipeline.plugin import Handler, Plugin, marked_handlers
from .python_file import PythonFile


class ModulePlugin(Plugin):
    def __init__(self, name: str) -> None:
        self.name = name
        self._handlers: list[Handler] = []
        self._members: list[Plugin] = []

    def adopt(self, module: ModuleType, pipeline: Pipeline) -> None:
        """Use `module` in place of any earlier one. Raises UsageError, and then changes nothing."""
        values = list(vars(module).values())
        handlers = marked_handlers(values, pipeline.protocol, self.name)
        members = [value for value in values if isinstance(value, Plugin)]
        if not (handlers or members):
            logger.warning('{} does nothing: mark a function with @on("NAME")', self.name)
        self._handlers = handlers
        for member in self._members:
            pipeline.remove(member)
        self._members = members
        for member in members:
            pipeline.add(member)
        pipeline.refresh()

    def handlers(self) -> list[Handler]:
        return self._handlers


class FilePlugin(ModulePlugin):
    def __init__(self, path: FileName) -> None:
        self._file = PythonFile(path)
        super().__init__(self._file.path.name)

    def start(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self.adopt(self._file.load(), pipeline)

    async def run(self) -> None:
        await self._file.reload_on_save(lambda module: self.adopt(module, self._pipeline))
