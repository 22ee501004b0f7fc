"""What the `midwire` script runs. It stands outside the package so that it comes before it."""

import gc
import sys
from importlib import import_module
from types import ModuleType

# What libraries import and most runs never use, OpenSSL above all: a fifth of the start-up time
# and of the memory.
_SELDOM_USED = {
    "loguru": ("asyncio", "decimal"),
    "construct": ("pdb", "hashlib"),
    "trio": ("ssl", "hmac", "idna"),
    "secrets": ("hmac",),
}


class _Deferred(ModuleType):
    """Stands in for a module that a library imports, until the library really uses it."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:  # the library is only noting a function down
            return lambda *args, **more: getattr(self, name)(*args, **more)
        return getattr(import_module(self.__name__), name)


def _import_deferring(library: str, unused: tuple[str, ...]) -> None:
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
    for library, unused in _SELDOM_USED.items():
        _import_deferring(library, unused)
    from midwire import cli

    gc.freeze()
    gc.set_threshold(4000)
    gc.enable()
    cli.main()
