import math
import os
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import click
import trio

from midwire import Item, Message, Options, Pipeline, Selector, Side, UsageError, assemble
from midwire.capture import Capture, ContextEvent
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
    only: Sequence[Selector] = ()

    def pick(self, items: Iterable[Item], pass_over: Callable[[Item], Any]) -> Iterator[Item]:
        """`pass_over` is given what is left out of a connection that is wanted."""
        connections, sender, since, until, _ = self
        span, unmet = None, set(connections)
        for item in items:
            unmet.discard(item.connection.id)
            span = span or (
                since(item.time) if since else -math.inf,
                until(item.time) if until else math.inf,
            )
            if span[0] > span[1]:
                raise UsageError("--since is later than --until")
            item.redacted()  # each in its turn, as any may bring a secret that a later one repeats
            if connections and item.connection.id not in connections:
                continue
            is_from_sender = not sender or item.sender in (sender, None)
            if span[0] <= item.time <= span[1] and is_from_sender and self._is_selected(item):
                yield item
            else:
                pass_over(item)
        if unmet:
            raise UsageError(f"--conn: there is no connection {min(unmet)}; --summary lists them")

    def _is_selected(self, item: Item) -> bool:
        if not self.only:
            return True
        return isinstance(item, Message) and any(each.matches(item) for each in self.only)


def _without_context(items: Iterable[Item], pass_over: Callable[[Item], Any]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, ContextEvent):
            pass_over(item.message)
        else:
            yield item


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
    items: Iterable[Item] = capture.items(pipeline, secrets=options.reveal_secrets, context=True)
    # A terminal shows its own progress, and a pipe may lead to a pager on that terminal.
    if not log or os.path.isfile(STDOUT):
        items = with_progress(items, "reading", lambda: capture.progress)
    pass_over: Callable[[Item], Any] = log.pass_over if log else lambda item: item.redacted()
    if options.ui is not None:
        from midwire_plugins.inspector import Inspector  # its server is slow to import

        # There is no log now, which otherwise applies --only.
        wanted = wanted._replace(only=pipeline.selectors("--only", options.only))
        if inspector := pipeline.find(Inspector):
            pass_over = inspector.pass_over
    items = _without_context(items, pass_over)
    async with pipeline.running():
        if summary:
            pipeline.add(Summary())
        await _publish(wanted.pick(items, pass_over) if any(wanted) else items, pipeline, log)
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
