"""The options that several commands share. Their names are the fields of `Options`."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from midwire import PROTOCOL_OPTIONS, Address, Options, UsageError, protocol_names
from midwire.grammar import FRAMINGS

F = TypeVar("F", bound=Callable[..., Any])

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


class AddressType(click.ParamType):  # type: ignore[type-arg]
    def __init__(self, *, listening: bool) -> None:
        self.name = "[host:]port" if listening else "address"
        self._listening = listening

    def convert(self, value: Any, param: Any, ctx: Any) -> Address:
        try:
            return Address.parse(value, listening=self._listening)
        except UsageError as error:
            raise UsageError(f"{param.opts[0]}: {error}") from None


def size(text: Any) -> int:
    found = re.fullmatch(r"\s*([1-9][0-9]*)\s*([kmg]?)(i?b)?\s*", str(text).lower())
    if not found:
        raise ValueError("give a number of bytes, such as 65536, 64K or 16M")
    return int(found[1]) * _UNITS[found[2]]


def refuse_repeated_options(context: click.Context, arguments: list[str]) -> None:
    """Of an option that takes one value, click would keep the last and say nothing."""
    _, _, given = context.command.make_parser(context).parse_args(list(arguments))
    for option, count in Counter(given).items():
        if not isinstance(option, click.Option) or count == 1:
            continue
        if not (option.multiple or option.is_flag or option.count):
            noun = "file" if option.metavar == "FILE" else "value"
            raise UsageError(f"{option.opts[-1]} takes one {noun}, and was given {count}")


def for_protocol(settings: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's `settings` that were given for the protocol."""
    return {name: settings[name] for name in PROTOCOL_OPTIONS if settings.get(name) is not None}


def complete_protocol(
    ctx: click.Context, param: click.Parameter, start: str
) -> list[CompletionItem]:
    names = [CompletionItem(name) for name in protocol_names() if name.startswith(start)]
    return names or [CompletionItem(start, type="file")]


def _together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _many(name: str, metavar: str, help: str, **more: Any) -> Callable[[F], F]:
    return click.option(name, multiple=True, metavar=metavar, help=help, **more)


def _flag(*names: str, help: str) -> Callable[[F], F]:
    return click.option(*names, is_flag=True, help=help)


def _file(name: str, help: str) -> Callable[[F], F]:
    return click.option(name, type=click.Path(), metavar="FILE", help=help)


protocol_argument = click.argument("protocol", shell_complete=complete_protocol)

edit_options = _together(
    _many("--set", "SELECTOR=VALUE", "Change a field."),
    _many("--drop", "SELECTOR", "Drop messages, or elements of a list."),
    _file("--rules", "Rules and faults in TOML, reloaded when saved."),
    _flag("--force", help="Let --set and --drop break the grammar's rules."),
    _many("--plugin", "FILE", "A Python plugin, reloaded when saved.", type=click.Path()),
)
follow_option = _many(
    "--follow",
    "SELECTOR",
    "A server's field with a port, host:port or URL that the client will dial.",
)
seed_option = click.option("--seed", type=int, help="Fix every random choice.")
allow_remote_option = _flag(
    "--allow-remote", help="Let fuzzing, or a SOCKS listener, go beyond loopback."
)

format_options = _together(
    click.option(
        "--format",
        type=click.Choice(["text", "json"], case_sensitive=False),
        default="text",
        help="Lines for people, or one JSON object a line.",
    ),
    _flag("-v", "--verbose", help="Add a hex dump and pictures to each message."),
)
only_option = _many("--only", "SELECTOR", "Print only these messages.")
quiet_option = _flag("-q", "--quiet", help="Print no messages.")
overwrite_option = _flag("--overwrite", help="Replace the output file if it exists.")
record_options = _together(_file("--record", "Write a capture."), overwrite_option)
ui_option = click.option(
    "--ui",
    type=click.IntRange(0, 65535),
    is_flag=False,
    flag_value=0,
    metavar="[PORT]",
    help="Serve the inspector, and print its link.",
)

protocol_options = _together(
    _file("--proto", "For protobuf: a .proto file or a descriptor set."),
    click.option("--type", metavar="NAME", help="For protobuf: the type of each message."),
    click.option("--client-type", metavar="NAME", help="The type that the client sends."),
    click.option("--server-type", metavar="NAME", help="The type that the server sends."),
    click.option(
        "--framing",
        type=click.Choice(list(FRAMINGS), case_sensitive=False),
        metavar="NAME",
        help=f"How to cut a TCP stream into messages: {', '.join(FRAMINGS)}.",
    ),
)
decoding_options = _together(
    protocol_options,
    _many("--secret", "SELECTOR", "Hide this field too."),
    _flag("--reveal-secrets", help="Show and store passwords and tokens."),
    click.option("--name-key", metavar="KEY", help="The key that names a JSON or msgpack message."),
    click.option(
        "--max-message-size",
        type=size,
        default=f"{Options.max_message_size >> 20}M",
        metavar="BYTES",
        show_default=True,
        help="A larger message closes its connection.",
    ),
)
tls_options = _together(
    _file("--tls-cert", "Listen with this certificate, not one from the local CA."),
    _file("--tls-key", "Its key, if that is in a file of its own."),
    _file("--upstream-ca", "Trust this CA for the upstream."),
    click.option("--upstream-name", metavar="NAME", help="The name to send as SNI and to verify."),
    _file("--upstream-cert", "Present this client certificate to the upstream."),
    _file("--upstream-key", "Its key, if that is in a file of its own."),
    _flag("--starttls", help="Read TLS that begins mid-connection."),
    _flag("--insecure", help="Do not verify the upstream's certificate."),
    _flag("--keep-host", help="Send the client's Host header as it is."),
)
