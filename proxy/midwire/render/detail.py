"""The verbose form: a hex dump with the fields named, and pictures in text."""

from ..fields.paths import format_path, value_at
from ..grammar import Bars, Grid, Picture, Span
from ..pipeline.message import Message
from ..redaction import HIDDEN
from .escape import printable, shortened

LONGEST_DUMP = 4096
_WIDTH = 16
_BAR = 40


def spans_of(message: Message) -> list[Span]:
    """Where the fields of `message` lie, as far as its grammar can tell."""
    try:
        return message.type.grammar.spans(message.data)
    except Exception:  # a grammar may raise anything on bytes that it cannot read
        return []


def hex_dump(message: Message) -> list[str]:
    """The bytes of a redacted message, with each field starting a row."""
    data, spans = message.data[:LONGEST_DUMP], spans_of(message)
    parents = {span.path[:-1] for span in spans}
    hidden = set(message.hidden)
    labels: dict[int, list[str]] = {0: []}
    for path, start, end in spans:
        if path not in parents and start < len(data):
            value = value_at(message.view, path)
            shown = "" if message.error else f" = {shortened(repr(value), 40)}"
            shown = f" = {HIDDEN}" if path in hidden else shown
            labels.setdefault(start, []).append(printable(format_path(path) + shown))
            labels.setdefault(end, [])
    if error := message.error:
        labels.setdefault(error.offset, []).append(printable(f"<- {error.reason}"))
    cuts = sorted(cut for cut in labels if cut <= len(data))
    lines = []
    for start, end in zip(cuts, [*cuts[1:], len(data)], strict=True):
        label = ", ".join(labels[start])
        for offset in range(start, max(end, start + bool(label)), _WIDTH):
            row = data[offset : min(offset + _WIDTH, end)]
            letters = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)
            lines.append(f"{offset:04x}  {row.hex(' '):<47}  {letters:<16}  {label}".rstrip())
            label = ""
    if len(message.data) > len(data):
        lines.append(f"... ({len(message.data) - len(data):,} more bytes)")
    return lines


def draw(picture: Picture, *, colour: bool) -> list[str]:
    title = printable(picture.title)
    if isinstance(picture, Grid) and picture.changed:
        rows = [
            f"|{''.join(_cell(picture, cell, colour) for cell in row)}|" for row in picture.rows
        ]
        return [title, *rows, f"+{'--' * max(map(len, picture.rows), default=0)}+"]
    if isinstance(picture, Bars):
        width = max(map(len, picture.values), default=0)
        tallest = max(picture.values.values(), default=0) or 1
        return [title] + [
            printable(f"{name:<{width}} {value:>4g}{picture.unit} ")
            + "#" * round(_BAR * value / tallest)
            for name, value in picture.values.items()
        ]
    return []


def _cell(grid: Grid, cell: str, colour: bool) -> str:
    if cell == " ":
        return " ."
    cell = cell if cell.isprintable() else "?"
    if not (colour and cell in grid.colours):
        return f" {cell}"
    red, green, blue = bytes.fromhex(grid.colours[cell][1:])
    return f"\x1b[30;48;2;{red};{green};{blue}m {cell if cell in grid.labelled else ' '}\x1b[0m"
