"""The `midwire` command: one thin module a subcommand, each imported only when it is called."""

import gc
import sys
from importlib import import_module

import click
from loguru import logger

from midwire import UsageError, explain, suggest
from midwire.system.standard_streams import STDERR, STDOUT, guard_standard_streams, write_failure

from .console import notices
from .parameters import refuse_repeated_options

COMMANDS = ("demo", "run", "decode", "describe", "show", "convert", "replay", "fuzz", "check")

_TROUBLE = 2
_INTERRUPTED = 130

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

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            refuse_repeated_options(click.Context(command, ctx, name), rest)
        return name, command, rest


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
    # While a thread decodes a large message, the event loop waits this long after each system call.
    sys.setswitchinterval(0.001)
    guard_standard_streams()
    with notices() as writer:
        status = _run_command()
        sys.stdout.flush()
        failure = write_failure(STDOUT)
        if failure and _is_loss(failure) and status != _TROUBLE:
            status = _complain(f"cannot write to standard output: {explain(failure)}")
    if _is_loss(writer.failure or write_failure(STDERR)):
        status = status or _TROUBLE  # with nowhere to say why, a finding keeps its own status
    sys.exit(status)


def _run_command() -> int:
    try:
        return cli.main(prog_name="midwire", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.UsageError as error:
        where = f" (see {error.ctx.command_path} --help)" if error.ctx else ""
        return _complain(error.format_message() + where)
    except UsageError as error:
        return _complain(str(error))
    except click.Abort:
        return _INTERRUPTED


def _complain(text: str) -> int:
    logger.error("{}", text.replace("\n", " "))
    return _TROUBLE


def _is_loss(failure: OSError | None) -> bool:
    """A reader that leaves, as `head` does, has all that it wants."""
    return failure is not None and not isinstance(failure, BrokenPipeError)
