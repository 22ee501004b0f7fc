import math
import os
import signal
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import click
import trio

from midwire import Item, Options, Pipeline, Side, UsageError, assemble
from midwire.capture import Capture
from midwire.grammar import SIDES
from midwire.system.standard_streams import STDOUT
from midwire_plugins.log import Log

from . import parameters as shared
from .capture_argument import capture_argument, prepare_for_bulk
from .console import until_interrupted
from .moments import Moment, moment
from .progress import with_progress
from .summary import Summary

_EXAMPLES = """\b
Examples:
  midwire show game.jsonl --only newgame -v
  midwire show game.jsonl --conn 2 --from client --since 30s --until 1m
  midwire show dump.pcapng --port 31457 --summary
  midwire show raw.jsonl --protocol ./mygame.py
"""


class _ItemFilter(NamedTuple):
    connections: tuple[int, ...]
    sender: Side | None
    since: Moment | None
    until: Moment | None

    def pick(self, items: Iterable[Item]) -> Iterator[Item]:
        connections, sender, since, until = self
        span, unmet = None, set(connections)
        for item in items:
            unmet.discard(item.connection.id)
            span = span or (
                since(item.time) if since else -math.inf,
                until(item.time) if until else math.inf,
            )
            if span[0] > span[1]:
                raise UsageError("--since is later than --until")
            if connections and item.connection.id not in connections:
                continue
            if span[0] <= item.time <= span[1] and (not sender or item.sender in (sender, None)):
                yield item
            else:
                item.redacted()  # so that its secrets are known where a later message repeats them
        if unmet:
            raise UsageError(f"--conn: there is no connection {min(unmet)}; --summary lists them")


@click.command("show", epilog=_EXAMPLES)
@capture_argument
@shared.only_option
@click.option("--conn", type=int, multiple=True, metavar="N", help="Only these connections.")
@click.option(
    "--from",
    "sender",
    type=click.Choice(SIDES, case_sensitive=False),
    help="Only what this side sent.",
)
@click.option("--since", type=moment, metavar="TIME", help="From 90, 2m or 14:03:20 on.")
@click.option("--until", type=moment, metavar="TIME", help="Up to that time.")
@click.option("--summary", is_flag=True, help="Count connections and messages instead.")
@shared.format_options
@shared.ui_option
@shared.decoding_options
def command(
    capture: Capture,
    conn: tuple[int, ...],
    sender: Side | None,
    since: Moment | None,
    until: Moment | None,
    summary: bool,
    **settings: Any,
) -> None:
    """Print a capture as the live log would.

    CAPTURE is midwire's own .jsonl, or .pcap, .pcapng, .har, .ttr or .ttrm.
    """
    options = capture.options(Options(quiet=summary or settings["ui"] is not None, **settings))
    wanted = _ItemFilter(conn, sender, since, until)
    if options.ui is not None:
        trio.run(_serve, capture, options, wanted, summary)
        return
    prepare_for_bulk()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # nothing is worth waiting for a pager then
    trio.run(_show, capture, options, wanted, summary)


async def _serve(capture: Capture, options: Options, wanted: _ItemFilter, summary: bool) -> None:
    async with until_interrupted():
        await _show(capture, options, wanted, summary)


async def _show(capture: Capture, options: Options, wanted: _ItemFilter, summary: bool) -> None:
    pipeline = assemble(capture.protocol, options, live=False)
    log = pipeline.find(Log)
    items: Iterable[Item] = capture.items(pipeline, secrets=options.reveal_secrets)
    # A terminal shows its own progress, and a pipe may lead to a pager on that terminal.
    if not log or os.path.isfile(STDOUT):
        items = with_progress(items, "reading", lambda: capture.progress)
    async with pipeline.running():
        if summary:
            pipeline.add(Summary())
        await _publish(wanted.pick(items) if any(wanted) else items, pipeline, log)
        if counts := pipeline.find(Summary):
            click.echo(counts.as_json() if options.format == "json" else counts.as_text())
        if options.ui is not None:
            await trio.sleep_forever()


async def _publish(items: Iterable[Item], pipeline: Pipeline, log: Log | None) -> None:
    for item in items:
        pipeline.publish((item,), len(item.data))
        if pipeline.observers.needs_attention:
            await pipeline.observers.catch_up()
            await trio.lowlevel.checkpoint()
            if log and log.has_failed:
                break
    pipeline.flush()
