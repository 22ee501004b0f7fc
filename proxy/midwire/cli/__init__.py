"""The `midwire` command: one thin module a subcommand, each imported only when it is called."""

import gc
import os
import sys
from importlib import import_module

import click

from midwire import UsageError, suggest

from .console import notices

COMMANDS = ("demo", "run", "decode", "describe", "show", "convert", "replay", "fuzz", "check")

_EXAMPLES = """\b
Examples:
  midwire demo
  midwire run tetrinet --listen 31457 --to game.test:31457 --set newgame.starting_level=10
  midwire describe tetrinet newgame

\b
Shell completion (zsh and fish alike):
  eval "$(_MIDWIRE_COMPLETE=bash_source midwire)"
"""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = import_module(f"{__name__}.{cmd_name}").command
            return command
        if ctx.resilient_parsing:
            return None
        raise UsageError(f"there is no command {cmd_name!r}; {suggest(cmd_name, COMMANDS)}")


@click.group(
    cls=_Commands,
    epilog=_EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="midwire")
def cli() -> None:
    """A proxy that decodes, logs, overrides and fuzzes protocol messages in flight.

    Use it on your own clients and servers, and on those that you have leave to test.
    """


def main() -> None:
    # With the usual threshold, each batch of messages is scanned several times before the log.
    gc.freeze()
    gc.set_threshold(4000)
    with notices() as complain:
        try:
            status = cli.main(prog_name="midwire", standalone_mode=False)
        except click.exceptions.NoArgsIsHelpError as error:
            click.echo(error.format_message())
            status = 0
        except click.UsageError as error:
            where = f" (see {error.ctx.command_path} --help)" if error.ctx else ""
            complain(error.format_message() + where)
            status = 2
        except UsageError as error:
            complain(str(error))
            status = 2
        except click.Abort:
            status = 130
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the flush at exit fails too
            status = 0
    sys.exit(status)
