"""Installed protocols that take options, as `protobuf` takes `--proto`.

The entry point of such a protocol is a function that returns it, and that function's parameters
are its options. One that is annotated as a `Path` names a file.
"""

import copy
import inspect
import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, get_args

from ..errors import UsageError
from ..grammar import Protocol
from ..options import FileName

ProtocolMaker = Callable[..., Protocol]
GivenOptions = Mapping[str, FileName]


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def refuse_unused(name: str, given: GivenOptions, known: Collection[str]) -> None:
    for option in given:
        if option not in known:
            takes = f"; it takes {', '.join(map(flag, known))}" if known else ""
            raise UsageError(f"{name} does not use {flag(option)}{takes}")


def options_of(make: ProtocolMaker) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(make, eval_str=True).parameters


def made_with(make: ProtocolMaker, name: str, given: GivenOptions) -> Any:
    """What `make` returns, with its options noted for a capture. Raises UsageError."""
    known = options_of(make)
    refuse_unused(name, given, known)
    arguments: dict[str, Any] = {}
    for option, parameter in known.items():
        if option in given:
            is_file = Path in (parameter.annotation, *get_args(parameter.annotation))
            value = given[option]
            arguments[option] = Path(os.path.abspath(value)) if is_file else value
        elif parameter.default is parameter.empty:
            raise UsageError(f"{name} needs {flag(option)}")
    protocol = copy.copy(make(**arguments))  # it may return one object each time
    if isinstance(protocol, Protocol):
        protocol.options = {option: str(value) for option, value in arguments.items()}
        protocol.known_options = tuple(known)
        protocol.doc = (make.__doc__ or protocol.doc).strip().partition("\n")[0]
    return protocol
