"""What the `midwire` script runs. It stands outside the package so that it comes before it."""

import gc
import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType


class _Deferred(ModuleType):
    """Stands in for a module until one of its functions is called."""

    def __getattr__(self, name: str) -> Callable[..., object]:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *args: getattr(import_module(self.__name__), name)(*args)


def _import_deferring(library: str, unused: str) -> None:
    if unused not in sys.modules:
        sys.modules[unused] = _Deferred(unused)
        try:
            import_module(library)
        finally:
            del sys.modules[unused]


def main() -> None:
    # Importing makes no garbage, yet collecting meanwhile takes a fifth of the start-up. Afterwards
    # the usual threshold would scan each batch of messages several times on its way to the log.
    gc.disable()
    # Each imports a large module for the sake of one function: a tenth of the time and the memory.
    _import_deferring("loguru", "asyncio")
    _import_deferring("construct", "pdb")
    from midwire import cli

    gc.freeze()
    gc.set_threshold(4000)
    gc.enable()
    cli.main()
