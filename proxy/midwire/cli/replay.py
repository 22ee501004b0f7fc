import functools
import math
import os
from collections.abc import Iterable
from typing import Any

import click
import trio
from loguru import logger

from midwire import Item, Options
from midwire.capture import Capture
from midwire.replay import Pace, Report, replay
from midwire.system.resources import allow_many_connections

from . import parameters as shared
from .capture_argument import capture_argument
from .console import until_interrupted
from .progress import with_progress
from .target_options import TARGET_OPTIONS, positive, seconds, target_options

_EXAMPLES = """\b
Examples:
  midwire replay game.jsonl --to localhost:31457 --speed max --check --ignore winlist
  midwire replay game.jsonl --listen 31457 --set newgame.starting_level=10
  midwire replay game.jsonl --to '127.0.0.1:{port}' --target './server {port}'
"""
_OUTPUT_LINES = 40
_INTERRUPTED = 130


def _speed(text: Any) -> float:
    if str(text).strip().lower() == "max":
        return math.inf
    return positive(text, "x", "a factor above 0, such as 2 or 0.5, or max")


@click.command("replay", epilog=_EXAMPLES)
@capture_argument
@click.option("--to", multiple=True, metavar="ADDRESS", help="Play the client against this server.")
@click.option(
    "--listen",
    multiple=True,
    metavar="[HOST:]PORT",
    help="Play the server for clients that come here.",
)
@click.option("--target", metavar="CMD", help="Start the peer, and report its failure.")
@target_options
@click.option("--check", is_flag=True, help="Compare the answers, and exit 1 if they differ.")
@click.option(
    "--ignore",
    multiple=True,
    metavar="SELECTOR",
    help="Do not compare these fields or messages, or the HTTP bodies at this /path.",
)
@click.option("--any-order", is_flag=True, help="Let the answers on a connection change places.")
@click.option(
    "--speed",
    type=_speed,
    default="1",
    metavar="X|max",
    show_default=True,
    help="Play this many times as fast as recorded, or without pauses.",
)
@click.option(
    "--timeout",
    type=seconds,
    default=Pace.timeout,
    metavar="SECONDS",
    show_default=True,
    help="How much longer than recorded an answer may take.",
)
@click.option(
    "--spacing",
    type=click.FloatRange(0, 1),
    default=Pace.spacing,
    metavar="SECONDS",
    show_default=True,
    help="Keep messages this far apart, for a server that reads one at a time.",
)
@click.option("--conn", multiple=True, type=int, metavar="N", help="Play only these connections.")
@shared.follow_option
@shared.edit_options
@shared.seed_option
@shared.record_options
@shared.quiet_option
@shared.format_options
@shared.only_option
@shared.decoding_options
@shared.tls_options
def command(capture: Capture, conn: tuple[int, ...], **settings: Any) -> int:
    """Play one side of a capture against a live peer.

    In --target and in the address, {port} stands for a free port. For a capture with several
    servers, give an address for each, with {port}, {port2} and so on.
    """
    own = ("to", "listen", "target", "check", "ignore", *TARGET_OPTIONS)
    arguments = {name: settings.pop(name) for name in own}
    paced = ("speed", "timeout", "spacing", "any_order")
    pace = Pace(**{name: settings.pop(name) for name in paced})
    options = Options(**settings)

    def through(items: Iterable[Item]) -> Iterable[Item]:
        if os.isatty(1) and not options.quiet:  # the log shows how far it is
            return items
        return with_progress(items, "replaying", lambda: capture.progress)

    play = functools.partial(
        replay,
        capture,
        options=options,
        pace=pace,
        connections=conn,
        tell=lambda difference: logger.warning("{}", difference),
        through=through,
        **arguments,
    )

    async def until_done() -> Report | None:
        async with until_interrupted():
            return await play()
        return None

    allow_many_connections()
    if report := trio.run(until_done):
        _conclude(report, arguments["check"], arguments["target"])
        return int(report.failed)
    # A test that was cut short has not passed.
    return _INTERRUPTED if arguments["check"] or arguments["target"] else 0


def _conclude(report: Report, check: bool, target: str | None) -> None:
    outcome, verdict = report.outcome, report.verdict
    counts = [f"{outcome.sent:,} sent", f"{outcome.answers:,} received"]
    if outcome.missing:
        counts.append(f"{outcome.missing:,} missing")
    if outcome.unsent:
        counts.append(f"{outcome.unsent:,} not sent")
    if check:
        number = outcome.different
        counts.append(
            f"{number:,} difference{'' if number == 1 else 's'}" if number else "as recorded"
        )
    if outcome.different > len(outcome.differences):
        counts[-1] += f" (the first {len(outcome.differences)} are shown)"
    connections = f"{outcome.connected:,} connection{'' if outcome.connected == 1 else 's'}"
    logger.info("replayed {}: {}", connections, ", ".join(counts))
    if verdict:
        logger.error("{}", verdict)
        for line in verdict.output.splitlines()[-_OUTPUT_LINES:]:
            logger.info("  | {}", line)
    elif target:
        logger.info("the target is well")
