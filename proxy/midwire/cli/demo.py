import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources

import click
import trio
from loguru import logger

from midwire import Address, Item, Message, Options, Pipeline, Plugin, Proxy, assemble
from midwire.capture import Capture, open_capture
from midwire.render import describe_change
from midwire.replay import Pace, open_harness

from .console import until_interrupted

_EXAMPLES = """\b
Examples:
  midwire demo
  midwire demo ribbon --ui
"""
_SEED = 5
_MOST_EDITS = 4
_UI_PAUSE_SECONDS = 3
_UI_PATIENCE_SECONDS = 60  # a message that is intercepted waits for a person


@dataclass(frozen=True)
class _Show:
    title: str
    override: str
    fuzz: str
    only: tuple[str, ...]
    speed: float
    described: str
    upstream: str


_SHOWS = {
    "tetrinet": _Show(
        title="Two TetriNET players and their server",
        override="newgame.starting_level=10",
        fuzz="client:plineact.text",
        only=(
            *("login", "playernum", "client:pline", "client:plineact", "startgame", "newgame"),
            *("client:sb", "client:playerlost", "playerwon"),
        ),
        speed=15,
        described="newgame",
        upstream="HOST:31457",
    ),
    "ribbon": _Show(
        title="A Ribbon client and its server",
        override="replay.data.frames[type=ige].data.data.lines=0",
        fuzz="client:chat.data",
        only=(
            "hello",
            "client:joinroom",
            "chat",
            "startmulti",
            "iges",
            "client:replay",
            "endmulti",
        ),
        speed=3,
        described="replay",
        upstream="ws://HOST:PORT",
    ),
}


class _Edits(Plugin):
    """Collects the first few edits, as one is easily missed at the end of a long line."""

    def __init__(self) -> None:
        self.lines: dict[str, None] = {}

    def observe(self, items: Sequence[Item]) -> None:
        for item in items:
            if isinstance(item, Message) and item.changes and len(self.lines) < _MOST_EDITS:
                shown = item.redacted()
                self.lines[f"{shown.name}.{describe_change(shown.changes[0], shown)}"] = None


@click.command("demo", epilog=_EXAMPLES)
@click.argument("game", type=click.Choice(list(_SHOWS), case_sensitive=False), default="tetrinet")
@click.option("--ui", is_flag=True, help="Open the inspector, and play the game until Ctrl-C.")
def command(game: str, ui: bool) -> None:
    """Watch midwire log, override and fuzz a recorded game. It needs nothing else."""
    show = _SHOWS[game]
    logger.info("{} replay a recorded game through midwire, with", show.title)
    logger.info("  --set '{}' --fuzz '{}'", show.override, show.fuzz)
    logger.info("The log is cut down with --only. Edits stand in [brackets] after a message.")
    with resources.as_file(resources.files("midwire_captures") / f"{game}.jsonl") as path:
        capture = open_capture(path)
        options = Options(
            set=[show.override],
            fuzz=[show.fuzz],
            seed=_SEED,
            only=show.only,
            quiet=False,
            ui=0 if ui else None,
        )
        pipeline = assemble(capture.protocol, options)
        pipeline.add(edits := _Edits())
        pace = Pace(timeout=_UI_PATIENCE_SECONDS) if ui else Pace(speed=show.speed)
        trio.run(_stage, capture, pipeline, pace, ui)
    logger.info("")
    logger.info("{:,} messages went through. Changed in flight:", pipeline.tally.names.total())
    for line in edits.lines:
        logger.info("  {}", line)
    logger.info("")
    logger.info("Try next:")
    other = next(name for name in _SHOWS if name != game)
    for suggestion in (
        f"demo {other}" if ui else f"demo {game} --ui",
        f"describe {game} {show.described}",
        f"show {path}",
        f"run {game} --listen 9000 --to {show.upstream} --set '{show.override}'",
    ):
        logger.info("  midwire {}", suggestion)


async def _stage(capture: Capture, pipeline: Pipeline, pace: Pace, repeat: bool) -> None:
    """Put the proxy between two players, each of which has a bare pipeline of its own."""
    backstage = Pipeline(capture.protocol)
    async with (
        pipeline.running(),
        backstage.running(),
        open_harness(backstage, listen="0") as server,
        until_interrupted() as nursery,
    ):
        proxy = Proxy(pipeline, Address("127.0.0.1", 0), server.addresses[0])
        await nursery.start(proxy.serve)
        async with open_harness(backstage, to=str(proxy.addresses[0])) as client:
            for _ in itertools.count() if repeat else range(1):
                async with trio.open_nursery() as players:
                    players.start_soon(server.play, capture.items(backstage), pace)
                    players.start_soon(client.play, capture.items(backstage), pace)
                await trio.sleep(_UI_PAUSE_SECONDS * repeat)
