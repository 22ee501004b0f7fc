import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import click
import trio
from loguru import logger

from midwire import Address, Options, UsageError
from midwire.api import open_proxy
from midwire.system.resources import allow_many_connections

from . import parameters as shared
from .console import until_interrupted

_EXAMPLES = """\b
Examples:
  midwire run tetrinet --listen 31457 --to game.test:31457 --set newgame.starting_level=10
  midwire run tetrinet --listen 9000 --to localhost:31457 --fuzz newgame --seed 7
  midwire run ribbon --listen 9000 --to ws://localhost:8080 --rules rules.toml --record game.jsonl
  midwire run ./mygame.py --listen 9000 --to udp://localhost:7777 --ui
"""


@click.command("run", epilog=_EXAMPLES)
@shared.protocol_argument
@click.option(
    "--listen",
    required=True,
    multiple=True,
    type=shared.AddressType(listening=True),
    help="Where clients connect. Also tls://, wss://, unix:PATH, or socks5:// with no --to.",
)
@click.option(
    "--to",
    multiple=True,
    type=shared.AddressType(listening=False),
    help="The server of that --listen: HOST:PORT, or a tcp, tls, udp, ws(s) or http(s) URL.",
)
@click.option(
    "--port",
    multiple=True,
    type=click.IntRange(1, 65535),
    metavar="N",
    help="With socks5://, decode only connections to this port.  [default: all]",
)
@shared.follow_option
@click.option(
    "--follow-timeout",
    type=click.FloatRange(0, min_open=True),
    default=Options.follow_timeout,
    metavar="SECONDS",
    show_default=True,
    help="Close a followed port that has had no client for this long.",
)
@shared.edit_options
@click.option("--fuzz", multiple=True, metavar="SELECTOR", help="Mutate these messages or fields.")
@click.option(
    "--fuzz-rate",
    type=click.FloatRange(0, 1),
    default=Options.fuzz_rate,
    metavar="P",
    show_default=True,
    help="The share of them to mutate.",
)
@click.option(
    "--fuzz-each-connection", is_flag=True, help="Give each connection mutations of its own."
)
@shared.seed_option
@shared.allow_remote_option
@shared.record_options
@shared.ui_option
@shared.quiet_option
@shared.format_options
@shared.only_option
@shared.decoding_options
@click.option(
    "--idle-timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Close a connection that is silent this long.  [default: never; 120 for UDP]",
)
@click.option(
    "--max-associations",
    type=click.IntRange(1),
    default=Options.max_associations,
    metavar="N",
    show_default=True,
    help="The most UDP clients at once.",
)
@shared.tls_options
def command(
    protocol: str, listen: Sequence[Address], to: Sequence[Address], **settings: Any
) -> None:
    """Relay between clients and a server.

    PROTOCOL is tetrinet, ribbon, raw, lines, websocket, an installed one, or a .py file.
    """
    allow_many_connections()
    options = Options(**settings)
    is_tuned = options.fuzz_rate != Options.fuzz_rate or options.fuzz_each_connection
    if is_tuned and not options.fuzz:
        raise UsageError("nothing is chosen to be fuzzed; add --fuzz SELECTOR, or --fuzz '*'")
    # The log has the descriptor itself, so this only keeps a plugin's prints out of the JSON.
    with redirect_stdout(sys.stderr if options.format == "json" else sys.stdout):
        trio.run(_run, protocol, list(listen), list(to), options)


async def _run(protocol: str, listen: list[Address], to: list[Address], options: Options) -> None:
    opening = open_proxy(protocol, to, listen=listen, options=options, history=0, strict=False)
    async with opening as proxy, until_interrupted():
        for address in proxy.addresses:
            logger.info("listening on {}", address.authority)
        await trio.sleep_forever()
    for line in proxy.pipeline.tally.lines():
        logger.info("{}", line)
