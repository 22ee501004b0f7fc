"""Opening a capture of any format."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from loguru import logger

from ..address import Address
from ..errors import UsageError
from ..grammar import Protocol
from ..installed import load_protocol
from ..message import Item, Message
from ..options import FileName, Options
from ..pipeline import Pipeline
from ..selector import Selector
from . import files, formats, jsonl
from .formats import Source
from .items import Reviver
from .line import VERSION, Header, Line, Transport
from .secrets_file import open_secrets, restored

_MOST_WARNINGS = 20


class Capture:
    """A file that `open_capture` has looked into. It holds nothing open, and may be read again."""

    protocol: Protocol
    transport: Transport
    """Of the first connection, as are `client` and `server`."""
    client: Address | None = None
    server: Address | None = None

    def __init__(self, path: Path, protocol: Protocol | None, port: int | None) -> None:
        self.path = path
        self._port = port
        self._warned: set[str] = set()
        with ExitStack() as stack:
            source = self._open(stack)
            self._format = formats.format_of(path, source.file.read(16))
            source.file.seek(0)
            header = jsonl.read_header(source) if self._format == "jsonl" else None
        self._header = header or Header("capture", VERSION)
        self.notes = self._header.notes
        """What the writer had to say, such as a finding's verdict."""
        if not (protocol or self._header.protocol):
            raise UsageError(f"{path} does not say what it holds; add --protocol NAME")
        self.protocol = protocol or load_protocol(self._header.protocol)
        self._is_same = self.protocol.name == self._header.protocol
        self._recut = not self._is_same or bool(protocol and self._header.grammar)
        self._look_at_first_connection()

    @property
    def progress(self) -> float:
        """How much of the file the latest `items` has read, from 0 to 1."""
        file = self._source.file
        return 1.0 if file.closed else file.tell() / max(1, os.fstat(file.fileno()).st_size)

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

    def items(self, pipeline: Pipeline | None = None, *, secrets: bool = True) -> Iterator[Item]:
        """Every message and event in order, with batches whole. Raises UsageError.

        Their connections belong to `pipeline`, but nothing is published and no handler is called.
        Secrets are restored from FILE.secrets; `missing_secrets` tells where that was not done.
        """
        if pipeline is None:
            pipeline = Pipeline(self.protocol, self.options())
            pipeline.live = False
        reviver = Reviver(pipeline, self._warn, self._recut, self._is_same, self._port)
        with ExitStack() as stack, files.explained("read", self.path):
            source = self._source = self._open(stack)
            try:
                yield from reviver.items(self._lines(source, stack, secrets))
            except ValueError as error:
                raise source.error(str(error).replace("fromhex() arg", "`hex`")) from None

    def messages(self) -> Iterator[Message]:
        """The messages alone, each message of a batch on its own."""
        for item in self.items():
            if isinstance(item, Message):
                yield from item.parts or (item,)

    def __iter__(self) -> Iterator[Item]:
        return self.items()

    def _open(self, stack: ExitStack) -> Source:
        with files.explained("read", self.path):
            return Source(self.path, stack.enter_context(self.path.open("rb")), self._warn)

    def _lines(self, source: Source, stack: ExitStack, secrets: bool) -> Iterator[Line]:
        lines: Iterator[Line] = formats.module(self._format).read(source)
        if secrets and (
            file := open_secrets(self.path, lambda: self._header.id, stack, self._warn)
        ):
            return restored(lines, file, self._warn)
        return lines

    def _look_at_first_connection(self) -> None:
        with closing(self.items(secrets=False)) as items:  # type: ignore[type-var]
            first = next(items, None)
        if first is None and self._port:
            raise UsageError(f"{self.path} has no connection with port {self._port} at either end")
        if first:
            self.client, self.server = first.connection.client, first.connection.server
        declared = self.protocol.transport
        is_udp = declared == "datagram" or (self.server and self.server.scheme == "udp")
        self.transport = "udp" if is_udp else "websocket" if declared == "websocket" else "tcp"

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
