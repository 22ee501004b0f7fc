"""The options of `fuzz` and `replay` that say how a target is run, and what its failure is."""

import math
from collections.abc import Callable
from typing import Any

import click

from midwire.replay import START_SECONDS

from .parameters import size

TARGET_OPTIONS = "start_timeout", "reset", "isolate", "max_memory", "fail_on", "allow_output"


def positive(text: Any, unit: str, wanted: str) -> float:
    try:
        number = float(str(text).strip().lower().removesuffix(unit))
    except ValueError:
        number = 0
    if not 0 < number < math.inf:
        raise ValueError(f"give {wanted}")
    return number


def seconds(text: Any) -> float:
    return positive(text, "s", "seconds above 0, such as 5 or 0.5")


_OPTIONS = [
    click.option(
        "--start-timeout",
        type=seconds,
        default=START_SECONDS,
        metavar="SECONDS",
        show_default=True,
        help="How long the target may take to be ready, or to connect.",
    ),
    click.option("--reset", metavar="CMD", help="Run this before each start of the target."),
    click.option("--isolate", is_flag=True, help="Give the target a private network."),
    click.option(
        "--max-memory", type=size, metavar="SIZE", help="A target that grows past this has failed."
    ),
    click.option(
        "--fail-on",
        multiple=True,
        metavar="REGEX",
        help="A line of the target's output that matches is a failure.",
    ),
    click.option(
        "--allow-output",
        multiple=True,
        metavar="REGEX",
        help="A traceback or line that matches is no failure, if the target lives.",
    ),
]


def target_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
