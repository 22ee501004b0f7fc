import os
import re
import signal
import threading
from pathlib import Path
from typing import Any

import click
from loguru import logger

from midwire import Options, UsageError
from midwire.capture import open_capture
from midwire.fuzzing import Campaign, as_junit, captures_in, fuzz
from midwire.fuzzing.coverage import HOW_TO_GET_COVERAGE
from midwire.render import printable
from midwire.system.signals import stop_signals

from . import parameters as shared
from .capture_argument import reading_options
from .target_options import TARGET_OPTIONS, target_options

_EXAMPLES = """\b
Examples:
  midwire fuzz game.jsonl --to '127.0.0.1:{port}' --target './server {port}' --out findings
  midwire fuzz game.jsonl --listen '{port}' --target './client {port}' --only newgame --out findings
"""
_LINE_SECONDS = 10
_ERASE = "\r\x1b[K"


def _shard(text: Any) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\s*([0-9]+)\s*/\s*([0-9]+)\s*", str(text))):
        raise ValueError("write I/N, such as 2/8")
    return int(found[1]), int(found[2])


@click.command("fuzz", epilog=_EXAMPLES)
@click.argument(
    "captures", nargs=-1, required=True, type=click.Path(readable=False), metavar="CAPTURE..."
)
@reading_options
@click.option(
    "--to", multiple=True, metavar="ADDRESS", help="Play the client, and fuzz this server."
)
@click.option(
    "--listen", multiple=True, metavar="[HOST:]PORT", help="Play the server, and fuzz the client."
)
@click.option("--target", metavar="CMD", help="Start, watch and restart the peer.")
@click.option("--out", required=True, type=click.Path(), metavar="DIR", help="Where findings go.")
@click.option("--only", multiple=True, metavar="SELECTOR", help="Change only these.")
@click.option("--cases", type=click.IntRange(1), metavar="N", help="Stop after this many cases.")
@click.option(
    "--time",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Stop after this long, shrinking included.  [default: 60, or none with --cases]",
)
@click.option("--jobs", type=click.IntRange(1), default=1, metavar="N", help="Targets at once.")
@click.option("--shard", type=_shard, default="1/1", metavar="I/N", help="Do one part of N.")
@click.option(
    "--dict",
    "dictionaries",
    multiple=True,
    type=click.Path(readable=False),
    metavar="FILE",
    help="Words to try: in AFL's format, or one a line.",
)
@click.option(
    "--corpus",
    type=click.Path(),
    metavar="DIR",
    help="Keep and resume cases here.  [default: corpus in --out]",
)
@click.option(
    "--no-coverage",
    "coverage",
    flag_value=False,
    default=True,
    help="Do not read the target's coverage.",
)
@click.option("--junit", type=click.Path(), metavar="FILE", help="Write a JUnit report.")
@target_options
@shared.seed_option
@shared.allow_remote_option
@shared.follow_option
@shared.edit_options
@shared.decoding_options
@shared.tls_options
def command(
    captures: tuple[str, ...],
    protocol: str | None,
    port: int | None,
    junit: str | None,
    **settings: Any,
) -> int:
    """Turn captures, or folders of them, into small cases that crash, hang or break a peer.

    In --target and in the address, {port} stands for a free port. For a capture with several
    servers, give an address for each, with {port}, {port2} and so on.
    """
    own: tuple[str, ...] = ("to", "listen", "target", "out", "cases", "time", "jobs", "shard")
    own += ("dictionaries", "corpus", "coverage", *TARGET_OPTIONS)
    files = [file for each in captures for file in captures_in(each)]
    opened = [open_capture(file, protocol, port, **shared.for_protocol(settings)) for file in files]
    arguments = {name: settings.pop(name) for name in own}
    stop = threading.Event()
    for number in stop_signals():
        signal.signal(number, lambda *_: stop.set())
    if junit and not Path(junit).parent.is_dir() and Path(junit).parent != Path(arguments["out"]):
        raise UsageError(f"--junit: there is no folder {Path(junit).parent}")
    with _Status() as status:
        campaign = fuzz(
            opened, options=Options(**settings), progress=status.show, stop=stop, **arguments
        )
    _conclude(campaign, arguments["coverage"])
    if junit:
        try:
            Path(junit).write_bytes(as_junit(campaign))
        except OSError as error:
            raise UsageError(f"--junit: cannot write {junit}: {error.strerror}") from None
    return int(bool(campaign.findings))


class _Status:
    """One line that is redrawn on a terminal; elsewhere, a plain line now and then."""

    def __init__(self) -> None:
        self._is_live = os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._due: float = _LINE_SECONDS
        self._found = 0

    def __enter__(self) -> "_Status":
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_live:
            click.echo(_ERASE, err=True, nl=False)

    def show(self, campaign: Campaign) -> None:
        found = len(campaign.findings)
        if self._is_live and campaign.cases:
            # A line that wraps cannot be erased.
            width = os.get_terminal_size(2).columns or None
            click.echo(_ERASE + _summary(campaign)[: width and width - 1], err=True, nl=False)
        elif campaign.cases and (campaign.seconds >= self._due or found > self._found):
            self._due, self._found = campaign.seconds + _LINE_SECONDS, found
            logger.info("{}", _summary(campaign))


def _summary(campaign: Campaign) -> str:
    found = len(campaign.findings)
    return (
        f"{campaign.seconds:.0f} s: {campaign.cases:,} case{'' if campaign.cases == 1 else 's'}, "
        f"{campaign.cases / campaign.seconds:,.0f} a second, "
        f"{campaign.describe_reach()}, "
        f"{campaign.fields_covered} of {campaign.fields} fields, "
        f"{found or 'no'} finding{'' if found == 1 else 's'}"
    )


def _conclude(campaign: Campaign, wants_coverage: bool) -> None:
    logger.info("{} (seed {})", _summary(campaign), campaign.seed)
    if not campaign.coverage and wants_coverage:
        logger.info("there was no coverage to guide it: {}", HOW_TO_GET_COVERAGE)
    logger.info("the corpus holds {:,}, and the report is {}", campaign.kept, campaign.report)
    rows = [
        (
            str(each.folder),
            each.place or "?",
            each.mutation,
            str(len(each.steps)),
            each.effect,
        )
        for each in campaign.findings
    ]
    if rows:
        rows.insert(0, ("finding", "place", "change", "steps", "the target"))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            logger.info("{}", printable("  ".join(map(str.ljust, row, widths)).rstrip()))
        logger.info("to see the first again: {}", campaign.findings[0].command)
