"""A progress line on standard error, for work that takes long enough to wonder about."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_PATIENCE_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_WIDTH = 30


def with_progress(items: Iterable[T], label: str, fraction: Callable[[], float]) -> Iterable[T]:
    """`items`, while a terminal is shown `fraction()`. Anything else is shown nothing."""
    return _drawn(items, label, fraction) if sys.stderr.isatty() else items


def _drawn(items: Iterable[T], label: str, fraction: Callable[[], float]) -> Iterator[T]:
    due, line = time.monotonic() + _PATIENCE_SECONDS, ""
    try:
        for item in items:
            if time.monotonic() > due:
                due, done = time.monotonic() + _REDRAW_SECONDS, fraction()
                # The cursor goes back, so that a notice overwrites the line and does not join it.
                line = f"{label} [{'#' * int(done * _WIDTH):<{_WIDTH}}] {done:.0%}\r"
                print(line, end="", file=sys.stderr, flush=True)
            yield item
    finally:
        if line:
            print(" " * len(line), end="\r", file=sys.stderr, flush=True)
