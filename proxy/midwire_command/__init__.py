"""What the `midwire` script runs. It stands outside the package so that it comes before it."""

import gc
import sys
from importlib import import_module
from types import ModuleType


class _Deferred(ModuleType):
    """Stands in for a module that a library imports, until the library really uses it."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:  # the library is only noting a function down
            return lambda *args: getattr(self, name)(*args)
        return getattr(import_module(self.__name__), name)


def _import_deferring(library: str, *unused: str) -> None:
    stand_ins = {name: _Deferred(name) for name in unused if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        import_module(library)
    finally:
        for name in stand_ins:
            del sys.modules[name]


def main() -> None:
    # Importing makes no garbage, yet collecting meanwhile takes a fifth of the start-up. Afterwards
    # the usual threshold would scan each batch of messages several times on its way to the log.
    gc.disable()
    # These import large modules that midwire never needs: a tenth of the time and of the memory.
    _import_deferring("loguru", "asyncio", "decimal")
    _import_deferring("construct", "pdb")
    from midwire import cli

    gc.freeze()
    gc.set_threshold(4000)
    gc.enable()
    cli.main()
