"""The CAPTURE argument, with the options that say how to read it."""

import functools
import gc
from collections.abc import Callable
from typing import Any

import click

from midwire.capture import open_capture

from .parameters import complete_protocol

_OBJECTS_BEFORE_COLLECTING = 10_000


def capture_argument(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds CAPTURE, --protocol and --port. The function gets only `capture`, opened."""

    @click.argument("capture", type=click.Path(readable=False))
    @click.option(
        "--protocol",
        metavar="NAME",
        shell_complete=complete_protocol,
        help="Decode it as this protocol, or with this .py grammar.",
    )
    @click.option(
        "--port",
        type=click.IntRange(1, 65535),
        metavar="N",
        help="Read only the connections with this port at either end.",
    )
    @functools.wraps(function)
    def with_capture(capture: str, protocol: str | None, port: int | None, **more: Any) -> Any:
        opened = open_capture(capture, protocol, port)
        # A file is worked through hundreds of messages at a time. By default each such lot would
        # set off the collector, and now and then send it through every module too.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
        return function(capture=opened, **more)

    return with_capture
