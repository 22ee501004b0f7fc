"""The built-in plugins. They use only midwire's public API.

These functions are their entry points. Each imports its plugin only if the options call for it.
"""

from midwire import Options, Plugin


def log_plugin(options: Options) -> Plugin | None:
    if options.quiet:
        return None
    from .log import Log

    return Log()


def override_plugin(options: Options) -> Plugin | None:
    if not (options.set or options.drop or options.rules):
        return None
    from .override import Override

    return Override()


def fuzz_plugin(options: Options) -> Plugin | None:
    if not options.fuzz:
        return None
    from .fuzz import Fuzz

    return Fuzz()


def record_plugin(options: Options) -> Plugin | None:
    if options.record is None:
        return None
    from .record import RecordPlugin

    return RecordPlugin()


def inspector_plugin(options: Options) -> Plugin | None:
    if options.ui is None:
        return None
    from .inspector import Inspector

    return Inspector()
