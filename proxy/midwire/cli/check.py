from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import click

from midwire import (
    EncodeError,
    Event,
    Message,
    Options,
    Pipeline,
    UsageError,
    format_path,
    framing_advisor,
)
from midwire.capture import open_capture
from midwire.render import describe_event, hex_dump, printable

from . import parameters as shared
from .progress import with_progress

_EXAMPLES = """\b
Examples:
  midwire check ./mygame.py raw.jsonl
  midwire check ./mygame.py dump.pcap --port 7777
"""
_UNCUT = "(not cut)"
_MOST_FAULTS = 5
_ROWS_AROUND = 6


@dataclass
class _Coverage:
    count: int = 0
    decode: int = 0
    build: int = 0
    size: int = 0
    size_built: int = 0
    is_reported: bool = False

    def add(self, other: "_Coverage") -> None:
        self.count += other.count
        self.decode += other.decode
        self.build += other.build
        self.size += other.size
        self.size_built += other.size_built


@click.command("check", epilog=_EXAMPLES)
@shared.protocol_argument
@click.argument("capture", type=click.Path(readable=False))
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    metavar="N",
    help="Read only the connections with this port at either end.",
)
@shared.decoding_options
def command(protocol: str, capture: str, port: int | None, **settings: Any) -> int:
    """Say how much of a capture a grammar decodes and builds back.

    It points at the first byte at fault in each kind of message, and then exits 1.
    """
    if capture.endswith(".py") and not protocol.endswith(".py"):
        protocol, capture = capture, protocol
    opened = open_capture(capture, protocol, port, **shared.for_protocol(settings))
    pipeline = Pipeline(opened.protocol, opened.options(Options(**settings)))
    pipeline.live = False
    advisor = framing_advisor(opened.protocol)
    by_name: dict[str, _Coverage] = defaultdict(_Coverage)
    faults: list[str] = []
    number, trouble = 0, "the bytes cannot be cut into messages"
    for item in with_progress(opened.items(pipeline), "checking", lambda: opened.progress):
        if advisor:
            advisor.observe([item])
        if isinstance(item, Event):
            if item.kind == "opaque":
                by_name[_UNCUT].size += len(item.data)
                if not by_name[_UNCUT].is_reported:
                    by_name[_UNCUT].is_reported = True
                    faults.append(printable(f"after message {number}, {trouble}"))
            elif item.kind in ("error", "gap"):
                trouble = describe_event(item.redacted())
            continue
        for part in item.parts or (item,):
            number += 1
            message, counts = part.as_arrived(), by_name[part.name]
            shown = message.redacted()  # of each one, so that a secret is known where it recurs
            fault = _examine(message, counts)
            if fault and not counts.is_reported and len(faults) < _MOST_FAULTS:
                counts.is_reported = True
                faults.append(_report(number, shown, *fault))
    pipeline.close()
    if not by_name:
        raise UsageError(f"{capture} holds no messages")
    click.echo("\n\n".join([_table(by_name), *faults]))
    return int(bool(faults))


def _examine(message: Message, counts: _Coverage) -> tuple[int, bytes | str] | None:
    """The first byte at fault, with the reason or with what was built in its place."""
    data, grammar = message.data, message.type.grammar
    counts.count += 1
    counts.size += len(data)
    if message.error:
        return message.error.offset, ""
    counts.decode += 1
    try:
        # Given the original, structs would copy just what their author has yet to understand.
        built = grammar.encode(message.view, None if grammar.has_one_spelling else data)
    except EncodeError as error:
        return 0, message.connection.secrets.scrub(str(error), message)
    if built != data:
        offset = _first_difference(message, built)
        return offset, built[offset : offset + 1]
    counts.build += 1
    counts.size_built += len(data)
    return None


def _first_difference(message: Message, built: bytes) -> int:
    """Where the sizes differ, the lengths in front do too, and the cause lies further on."""
    data, grammar = message.data, message.type.grammar
    shared_size = min(len(data), len(built))
    offset = next((at for at in range(shared_size) if data[at] != built[at]), shared_size)
    if len(data) != len(built):
        try:
            pairs = zip(grammar.spans(data), grammar.spans(built), strict=True)
            ends = [(old.end, new.end) for old, new in pairs]
        except ValueError:
            return offset
        if ends and all(old == new for old, new in ends):
            return max(ends)[0]
    return offset


def _report(number: int, message: Message, offset: int, outcome: bytes | str) -> str:
    head = f"message {number}, {message.name} from the {message.sender}"
    if message.connection.id != 1:
        head += f" on connection {message.connection.id}"
    if message.kind == "partial":
        text = "does not decode: the stream ends inside it, so the framing may be wrong"
    elif message.error:
        text = f"does not decode: {message.error}"
    elif isinstance(outcome, str):
        text = f"does not build: {outcome}"
    else:
        text = f"does not build back: {_describe_byte(message, offset, outcome)}"
    rows = hex_dump(message)
    here = sum(not row.startswith(".") and int(row.split()[0], 16) <= offset for row in rows) - 1
    marked = [f"{'>' if index == here else ' '}   {row}" for index, row in enumerate(rows)]
    shown = marked[max(0, here - _ROWS_AROUND) : here + _ROWS_AROUND]
    if () in message.hidden:
        shown = shown if message.data.strip(b"*") else []
        shown.append("    It may hold a secret; --reveal-secrets shows its bytes and the cause.")
    return "\n".join([printable(f"{head}, {text}"), *shown])


def _describe_byte(message: Message, offset: int, built: bytes) -> str:
    spans = message.type.grammar.spans(message.data)
    paths = [span.path for span in spans if span.start <= offset < span.end]
    if not paths and offset >= max((span.end for span in spans), default=0):
        return f"no field reads the bytes from {offset} on"
    place = f"{format_path(paths[-1])} at byte {offset}" if paths else f"byte {offset}"
    if message.hidden:
        return f"{place} differs"
    arrived = message.data[offset : offset + 1].hex() or "missing"
    return f"{place} is {arrived}, and builds as {built.hex() or 'nothing'}"


def _table(by_name: dict[str, _Coverage]) -> str:
    total = _Coverage()
    for counts in by_name.values():
        total.add(counts)
    named = [(printable(name), counts) for name, counts in by_name.items()] + [("all", total)]
    width = max(len("message"), *(len(name) for name, _ in named))
    rows = [f"{'message':<{width}}  {'count':>9}  {'decode':>9}  {'build back':>10}"]
    for name, counts in named:
        rows.append(
            f"{name:<{width}}  {counts.count:>9,}  {counts.decode:>9,}  {counts.build:>10,}"
        )
    share = 100 * total.size_built // total.size if total.size else 100
    rows.append(
        f"{total.size_built:,} of {total.size:,} bytes ({share}%) are in messages that decode "
        "and build back identically"
    )
    return "\n".join(rows)
