from collections.abc import Collection, Iterator, Sequence
from typing import Any

import click

from midwire import Protocol, UsageError, load_protocol, protocol_names, shapes, suggest
from midwire.grammar import MessageType
from midwire.grammar.protobuf import MapShape, MessageShape
from midwire.redaction import is_hidden_field

from . import parameters as shared

_EXAMPLES = """\b
Examples:
  midwire describe
  midwire describe tetrinet
  midwire describe ribbon replay
"""
_WIDEST_COLUMN = 44

Row = tuple[str, ...]


@click.command("describe", epilog=_EXAMPLES)
@click.argument("protocol", required=False, shell_complete=shared.complete_protocol)
@click.argument("message", required=False)
@shared.protocol_options
def command(protocol: str | None, message: str | None, **settings: Any) -> None:
    """List protocols, their messages, or a message's fields and ranges."""
    options = shared.for_protocol(settings)
    if protocol is None and options:
        raise UsageError("name the protocol too, as in: midwire describe protobuf --proto FILE")
    if protocol is None:
        _print([(name, load_protocol(name).doc) for name in protocol_names()])
    elif message is None:
        _list_messages(load_protocol(protocol, **options))
    else:
        _list_fields(load_protocol(protocol, **options), message)


def _list_messages(protocol: Protocol) -> None:
    click.echo(f"{protocol.name}: {protocol.doc}".rstrip(": ") + "\n")
    rows: dict[tuple[str, ...], Row] = {}
    for type in protocol.types:
        fields = ", ".join(getattr(type.shape, "fields", ()))
        row = (type.name, _senders(type), type.doc, fields)
        rows.setdefault((type.name, fields), row)
    _print([("message", "from", "meaning", "fields"), *rows.values()] if rows else [])


def _list_fields(protocol: Protocol, name: str) -> None:
    named = [type for type in protocol.types if type.name.lower() == name.lower()]
    if not named:
        known = (type.name for type in protocol.types)
        raise UsageError(f"{protocol.name} has no known message {name!r}; {suggest(name, known)}")
    for type in named:
        click.echo(f"{type.name}, from {_senders(type)}: {type.doc}".rstrip(": "))
        rows = dict.fromkeys(_rows_inside(type.shape, "", protocol.secret_keys, {}))
        _print([("", *row) for row in rows] or [("", "(no fields)")])


def _senders(type: MessageType) -> str:
    return "either" if len(type.senders) > 1 else type.senders[0]


def _row(shape: shapes.Shape, path: str, *, is_secret: bool) -> Row:
    traits = {"optional": shape.optional, "secret": is_secret, "derived": shape.derived}
    words = [shape.describe(), *(trait for trait, holds in traits.items() if holds)]
    return path, ", ".join(words), shape.doc


def _rows_inside(
    shape: shapes.Shape, path: str, secret_keys: Collection[str], listed: dict[int, str]
) -> Iterator[Row]:
    """A row for each place in `shape`, under the selector that reaches it.

    A protobuf type may hold itself, so one that holds others is `listed` once, then referred to.
    """
    options = shape.options()
    for option in options:
        if isinstance(option, shapes.ListOf):
            if not option.item.children():
                yield _row(option.item, f"{path}[*]", is_secret=option.item.secret)
            yield from _rows_inside(option.item, f"{path}[*]", secret_keys, listed)
        elif isinstance(option, MapShape):
            yield from _rows_inside(option.value, f"{path}.KEY", secret_keys, listed)
        elif isinstance(option, MessageShape) and id(option.fields) in listed:
            yield f"{path}.*", f"as in {listed[id(option.fields)] or 'the message itself'}", ""
        elif isinstance(option, shapes.Record):
            if any(field.children() for field in option.fields.values()):
                listed[id(option.fields)] = path
            place = _narrowed(path, option) if len(options) > 1 else path
            for name, field in option.fields.items():
                inner = f"{place}.{name}".removeprefix(".")
                yield _row(field, inner, is_secret=is_hidden_field(name, field, secret_keys))
                yield from _rows_inside(field, inner, secret_keys, listed)


def _narrowed(path: str, record: shapes.Record) -> str:
    for name, field in record.fields.items():
        if isinstance(field, shapes.Choice):
            return f"{path.removesuffix('[*]')}[{name}={field.choices[0]}]"
    return path


def _print(rows: Sequence[Row]) -> None:
    columns = list(zip(*rows, strict=True))
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in columns]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
