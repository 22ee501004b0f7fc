"""Opening a capture of any format."""

import dataclasses
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from loguru import logger

from ..address import Address
from ..errors import UsageError
from ..grammar import Protocol
from ..loading.installed import load_protocol, load_recorded_protocol
from ..options import FileName, Options
from ..pipeline.message import Item, Message
from ..pipeline.pipeline import Pipeline
from ..selectors.matching import Selector
from . import files, formats, jsonl
from .deserializer import Deserializer
from .formats import Source
from .guessing import ANY_BYTES, guess
from .line import VERSION, Header, Line, Transport
from .rereadable import Rereadable
from .secrets_file import digest, open_secrets, restored

_MOST_WARNINGS = 20


class Capture:
    """A file that `open_capture` has looked into. It needs no closing, and may be read again."""

    protocol: Protocol
    transport: Transport
    """Of the first connection, as are `client` and `server`."""
    client: Address | None = None
    server: Address | None = None

    def __init__(self, path: Path, protocol: Protocol | None, port: int | None) -> None:
        self.path = path
        self._port = port
        self._warned: set[str] = set()
        self._kept: list[Any] = []
        self._plain = Rereadable(path)
        with self._reading() as (source, stack):
            self._format = formats.format_of(source)
            self._header = self._read_header(source, stack) or Header("capture", VERSION)
        self.notes = self._header.notes
        """What the writer had to say, such as a finding's verdict."""
        self.protocol = protocol or self._choose_protocol()
        self.is_as_recorded = self.protocol.name == self._header.protocol or not self._header.id
        """False if `protocol` is another than the one whose secrets were set apart."""
        self._recut = not self.is_as_recorded or bool(protocol and protocol.source)
        self._look_at_first_connection()

    @property
    def progress(self) -> float:
        """How much of the file the latest `items` has read, from 0 to 1."""
        source = self._source
        return 1.0 if source.file.closed else source.file.tell() / max(1, source.size)

    def options(self, options: Options | None = None) -> Options:
        """`options`, with the `--secret`, `--name-key` and size limit of the recording added."""
        options, header = options or Options(), self._header
        secret = list(options.secret)
        for text in header.secret:
            with suppress(UsageError):  # it was written for another protocol
                secret.append(Selector(text, self.protocol).text)
        limit = options.max_message_size
        if limit == Options.max_message_size:
            limit = max(limit, header.max_message_size)
        return dataclasses.replace(
            options,
            secret=tuple(dict.fromkeys(secret)),
            name_key=options.name_key or header.name_key,
            max_message_size=limit,
        )

    def items(
        self, pipeline: Pipeline | None = None, *, secrets: bool = True
    ) -> Generator[Item, None, None]:
        """Every message and event in order, with batches whole. Raises UsageError.

        Their connections belong to `pipeline`, but nothing is published and no handler is called.
        Secrets are restored from FILE.secrets; `missing_secrets` tells where that was not done.
        """
        if pipeline is None:
            pipeline = Pipeline(self.protocol, self.options())
            pipeline.live = False
        header = self._header
        # With no grammar to guide it, a blank may have covered a length or a terminator.
        secrets |= self._recut and header.protocol == ANY_BYTES and not header.secret
        deserializer = Deserializer(
            pipeline, self._warn, self._recut, self.is_as_recorded, self._port
        )
        with self._reading() as (source, stack):
            file = open_secrets(self.path, self._id, stack, self._warn) if secrets else None
            if self._format == "jsonl":
                lines = jsonl.read(source)
                yield from deserializer.items(restored(lines, file, self._warn) if file else lines)
            elif file:  # beside a foreign file, it holds the whole conversation
                self._source = Source(files.secrets_path(self.path), file, self._warn)
                yield from deserializer.items(jsonl.read(self._source))
            else:
                deserializer.recut = deserializer.is_foreign = True
                yield from deserializer.items(self._lines(source))

    def messages(self) -> Iterator[Message]:
        """The messages alone, each message of a batch on its own."""
        for item in self.items():
            if isinstance(item, Message):
                yield from item.parts or (item,)

    def __iter__(self) -> Iterator[Item]:
        return self.items()

    @contextmanager
    def _reading(self) -> Iterator[tuple[Source, ExitStack]]:
        with ExitStack() as stack, files.explained("read", self.path):
            file = stack.enter_context(self._plain.open())
            self._source = source = Source(self.path, file, self._warn, self._port, self._kept)
            try:
                yield source, stack
            except ValueError as error:
                raise source.error(str(error).replace("fromhex() arg", "`hex`")) from None

    def _lines(self, source: Source) -> Iterator[Line]:
        lines: Iterator[Line] = formats.module(self._format).read(source)
        return lines

    def _id(self) -> str:
        return self._header.id if self._format == "jsonl" else self._digest

    @cached_property
    def _digest(self) -> str:
        with self._plain.open() as file:
            return digest(file)

    def _read_header(self, source: Source, stack: ExitStack) -> Header | None:
        if self._format == "jsonl":
            return jsonl.read_header(source)
        if file := open_secrets(self.path, self._id, stack, self._warn):
            file.seek(0)
            return jsonl.read_header(Source(self.path, file, self._warn), "secrets")
        return None

    def _choose_protocol(self) -> Protocol:
        header = self._header
        if name := header.grammar or header.protocol:
            try:
                return load_recorded_protocol(name)
            except UsageError as error:
                advice = "" if "--protocol" in str(error) else " (--protocol names another)"
                raise UsageError(f"{self.path}: {error}{advice}") from None
        if name := getattr(formats.module(self._format), "PROTOCOL", ""):
            return load_protocol(name)
        with self._reading() as (source, _):
            source.warn = lambda _: None
            protocol, fits = guess(self._lines(source))
        doubt = "" if fits else ", as no installed protocol fits it"
        logger.info("reading {} as {}{} (see --protocol)", self.path, protocol.name, doubt)
        return protocol

    def _look_at_first_connection(self) -> None:
        with closing(self.items(secrets=False)) as items:
            first = next(items, None)
        if first:
            self.client, self.server = first.connection.client, first.connection.server
        elif self._port:
            raise UsageError(f"{self.path} has no connection with port {self._port} at either end")
        elif self._format != "jsonl":
            raise UsageError(f"{self.path} holds no TCP or UDP traffic")
        declared = self.protocol.transport
        is_udp = declared == "datagram" or (self.server and self.server.scheme == "udp")
        self.transport = "udp" if is_udp else "websocket" if declared == "websocket" else "tcp"
        if self.protocol.unframed and self._recut and first and self.transport == "tcp":
            raise UsageError(self.protocol.unframed)

    def _warn(self, text: str) -> None:
        if text not in self._warned and len(self._warned) <= _MOST_WARNINGS:
            self._warned.add(text)
            is_last = len(self._warned) > _MOST_WARNINGS
            logger.warning("{}", f"{self.path} has more faults than these" if is_last else text)


def open_capture(
    path: FileName, protocol: Protocol | FileName | None = None, port: int | None = None
) -> Capture:
    """Open a `.jsonl`, `.pcap`, `.pcapng`, `.har`, `.ttr` or `.ttrm` file. Raises UsageError.

    `protocol` decodes it afresh, whatever it was recorded as. `port` picks the connections that
    have that port at either end.
    """
    if protocol is not None and not isinstance(protocol, Protocol):
        protocol = load_protocol(protocol)
    return Capture(Path(path), protocol, port)
