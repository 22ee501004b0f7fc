"""The options of `fuzz` and `replay` that say which of a target's output is a failure."""

from collections.abc import Callable
from typing import Any

import click


def output_rule_options(command: Callable[..., Any]) -> Callable[..., Any]:
    fail_on = click.option(
        "--fail-on",
        multiple=True,
        metavar="REGEX",
        help="A line of the target's output that matches is a failure.",
    )
    allow_output = click.option(
        "--allow-output",
        multiple=True,
        metavar="REGEX",
        help="A traceback or line that matches is no failure, if the target lives.",
    )
    return fail_on(allow_output(command))
