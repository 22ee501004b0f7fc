"""The CAPTURE argument, with the options that say how to read it."""

import functools
import gc
from collections.abc import Callable
from typing import Any

import click

from midwire.capture import open_capture

from .parameters import complete_protocol, for_protocol

_OBJECTS_BEFORE_COLLECTING = 10_000


_protocol_option = click.option(
    "--protocol",
    metavar="NAME",
    shell_complete=complete_protocol,
    help="Decode it as this protocol, or with this .py grammar.",
)
_port_option = click.option(
    "--port",
    type=click.IntRange(1, 65535),
    metavar="N",
    help="Read only the connections with this port at either end.",
)


def reading_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --protocol and --port."""
    return _protocol_option(_port_option(function))


def capture_argument(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds CAPTURE, --protocol and --port. The function gets only `capture`, opened."""

    @click.argument("capture", type=click.Path(readable=False))
    @reading_options
    @functools.wraps(function)
    def with_capture(capture: str, protocol: str | None, port: int | None, **more: Any) -> Any:
        opened = open_capture(capture, protocol, port, **for_protocol(more))
        return function(capture=opened, **more)

    return with_capture


def prepare_for_bulk() -> None:
    """Keep each few hundred messages of a file from setting off the garbage collector."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_BEFORE_COLLECTING, 1, 1)
