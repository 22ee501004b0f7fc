import contextlib
import io
import re
import sys
import time
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

import click
from loguru import logger

from midwire import (
    Item,
    Message,
    Options,
    Pipeline,
    Protocol,
    Side,
    UsageError,
    framing_advisor,
    load_protocol,
)
from midwire.grammar import SIDES
from midwire.render import JsonFormat, TextFormat, wants_colour
from midwire.system.standard_streams import STDOUT, write_failure
from midwire.transports import Framer, Packet

from . import parameters as shared

_EXAMPLES = """\b
Examples:
  echo 'sb 2 n 1' | midwire decode tetrinet -v
  midwire decode tetrinet stream.bin --from server --format json
  midwire decode protobuf stream.bin --proto game.proto --type Packet --framing varint
  echo 'b0 0b' | midwire decode ribbon --hex
"""
_CHUNK = 1 << 16
_SAMPLE = 50
_LOOKS_HEX = re.compile(rb"[0-9A-Fa-f\s:\xff]+")
_LARGEST_TEXT = 16 << 20


@click.command("decode", epilog=_EXAMPLES)
@shared.protocol_argument
@click.argument("file", type=click.File("rb"), default="-")
@click.option(
    "--from",
    "sender",
    type=click.Choice(SIDES, case_sensitive=False),
    help="Who sent it.  [default: whichever fits better]",
)
@click.option(
    "--hex", "is_hex", is_flag=True, help="The input is hex; for WebSocket, a packet a line."
)
@shared.format_options
@shared.decoding_options
def command(
    protocol: str, file: IO[bytes], sender: Side | None, is_hex: bool, **settings: Any
) -> None:
    """Decode bytes, hex or pasted text from FILE or standard input."""
    options = Options(**settings)
    pipeline = Pipeline(load_protocol(protocol, **options.for_protocol()), options)
    chunks = _chunks(file, pipeline, is_hex)
    first = list(islice(chunks, _SAMPLE))
    if not first:
        raise UsageError(f"{file.name} is empty")
    if advisor := framing_advisor(pipeline.protocol):
        for side in [sender] if sender else reversed(SIDES):
            advisor.advise(pipeline.protocol, side, first[0], first[0].removesuffix(b"\n"))
    if sender is None:
        as_server = _misfits(pipeline, first, "server")
        fits_client = as_server > 0 and _misfits(pipeline, first, "client") < as_server
        sender = "client" if fits_client else "server"
    text = TextFormat(colour=wants_colour(STDOUT), verbose=options.verbose, clock=False)
    format = JsonFormat() if options.format == "json" else text
    pipeline = Pipeline(pipeline.protocol, options)
    for items in _items(pipeline, chain(first, chunks), sender):
        sys.stdout.buffer.write(format.render(items).encode(errors="backslashreplace"))
        if write_failure(STDOUT):
            return
    sys.stdout.flush()
    pipeline.close()
    if not is_hex and _LOOKS_HEX.fullmatch(first[0]) and _misfits(pipeline, first, sender) > 1:
        logger.info("if the input is hex, add --hex")


def _is_cut(protocol: Protocol) -> bool:
    """Whether the input is a stream. If not, it is one message, or in hex one a line."""
    return protocol.transport == "stream" and not protocol.unframed


def _chunks(file: IO[bytes], pipeline: Pipeline, is_hex: bool) -> Iterator[bytes]:
    """Pieces of a stream, or whole packets where the transport does the framing."""
    protocol = pipeline.protocol
    if is_hex:
        lines = list(_unhex(file.read().decode("utf-8-sig", "replace"), file.name))
        if not _is_cut(protocol):
            whole = [b"".join(lines)]  # tools wrap the hex of one packet over several lines
            apart, joined = (_misfits(pipeline, each, "server") for each in (lines[:1], whole))
            yield from whole if apart > 1 >= joined else lines
            return
        file = io.BytesIO(b"".join(lines))
    data = file.read(_LARGEST_TEXT)
    if len(data) < _LARGEST_TEXT:
        with contextlib.suppress(UnicodeDecodeError):
            pasted = protocol.from_text(data.decode("utf-8-sig"))
            data = data if pasted is None else pasted
    if not _is_cut(protocol):
        yield from filter(None, [data])
        return
    yield from (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
    yield from iter(lambda: file.read(_CHUNK), b"")


def _unhex(text: str, name: str) -> Iterator[bytes]:
    """Takes what the usual tools print: spaces, colons, commas, `0x` and `\\x`."""
    for number, line in enumerate(text.splitlines(), 1):
        digits = re.sub(r"0[xX]|\\x|[\s:,]", "", line)
        if stray := re.search("[^0-9A-Fa-f]", digits):
            raise UsageError(f"{name}, line {number}: {stray[0]!r} is not a hex digit")
        if len(digits) % 2:
            raise UsageError(f"{name}, line {number}: an odd number of hex digits")
        if digits:
            yield bytes.fromhex(digits)


def _items(pipeline: Pipeline, chunks: Iterable[bytes], sender: Side) -> Iterator[list[Item]]:
    connection, now = pipeline.new_connection(), time.time()
    framer = Framer(connection.codec.framing(sender), pipeline.options.max_message_size)

    def read(packets: Iterable[Packet]) -> list[Item]:
        items = [connection.read(sender, kind, data, now) for kind, data in packets]
        return [part for item in items for part in getattr(item, "parts", ()) or (item,)]

    for chunk in chunks:
        if _is_cut(pipeline.protocol):
            yield read(framer.cut(chunk))
        else:
            is_json = pipeline.protocol.transport == "websocket" and chunk.lstrip()[:1] == b"{"
            is_text = is_json or pipeline.protocol.is_engine_io
            yield read([("text" if is_text else "binary", chunk)])
        if framer.failure:
            raise UsageError(str(framer.failure))
    # An editor or `echo` adds a line end that is no part of the stream.
    yield read([rest for rest in framer.finish() if rest[1].strip(b"\r\n")])


def _misfits(pipeline: Pipeline, chunks: list[bytes], sender: Side) -> int:
    sample = islice(chain.from_iterable(_items(pipeline, chunks, sender)), 10 * _SAMPLE)
    messages = (item for item in sample if isinstance(item, Message))
    return sum(2 * bool(each.error) + (sender not in each.type.senders) for each in messages)
