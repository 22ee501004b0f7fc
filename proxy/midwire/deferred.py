"""Imports that wait until they are used.

Trio and loguru take longer to import than most captures take to read, and reading needs neither.
A module that captures are read with takes them from here.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["exported_later", "logger", "trio"]


class _Later:
    def __init__(self, load: Callable[[], Any]) -> None:
        self._load = load

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(self._load(), name))
        return found


if TYPE_CHECKING:
    import trio
    from loguru import logger
else:
    trio = _Later(lambda: import_module("trio"))
    logger = _Later(lambda: import_module("loguru").logger)


def exported_later(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A `__getattr__` for `package`, which finds each name in the module that `homes` gives."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(homes[name], package), name)

    return find
