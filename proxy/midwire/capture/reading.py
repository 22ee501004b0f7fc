"""Opening a capture of any format."""

import dataclasses
import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from loguru import logger

from ..address import Address
from ..errors import UsageError
from ..grammar import Protocol
from ..loading.installed import known_options, load_protocol, load_recorded_protocol, with_options
from ..loading.protocol_options import flag
from ..options import FileName, Options
from ..pipeline.connection import Connection, Transport, transport_for
from ..pipeline.leads import ONLY_ROUTE
from ..pipeline.message import Item, Message
from ..pipeline.pipeline import Pipeline
from ..render import printable
from ..selectors.matching import Selector
from . import files, formats, jsonl
from .deserializer import Deserializer
from .formats import FileFormat
from .guessing import ANY_BYTES, guess, only_protocol_with
from .input_file import InputFile
from .leads import with_leads
from .line import VERSION, Header
from .secrets_file import digest, find_secrets, restored
from .source import Source

_MOST_WARNINGS = 20
_ITEMS_TO_FIRST_BYTES = 1000


class Capture:
    """A file that `open_capture` has looked into. It needs no closing, and may be read again."""

    protocol: Protocol
    transport: Transport
    """Of the first connection, as are `client`, `server` and `route`."""
    client: Address | None = None
    server: Address | None = None
    route = ONLY_ROUTE

    def __init__(
        self,
        path: Path,
        protocol: Protocol | FileName | None,
        port: int | None,
        options: Mapping[str, FileName],
    ) -> None:
        self.path = path
        self._port = port
        self._warned: set[str] = set()
        self._found_secrets: InputFile | None = None
        self._told_left_out = False
        self._kept: list[Any] = []
        self._file = InputFile(path)
        with self._reading(self._file) as source:
            self._format = formats.format_of(source)
            self._is_sniffed = self._format is FileFormat.PCAP and not formats.is_export(source)
            self._header = self._read_header(source) or Header("capture", VERSION)
        self.notes = self._header.notes
        """What the writer had to say, such as a finding's verdict."""
        self.protocol = self._choose_protocol(protocol, options)
        framings = self.protocol.options.get("framing"), self._header.options.get("framing")
        is_same = self.protocol.name == self._header.protocol and framings[0] == framings[1]
        self.is_as_recorded = is_same or not self._header.id
        """False if `protocol` is another than the one whose secrets were set apart."""
        self._recut = not self.is_as_recorded or bool(protocol and self.protocol.source)
        self._look_at_first_connection()

    @property
    def progress(self) -> float:
        """How much of the file the latest `items` has read, from 0 to 1."""
        source = self._source
        return 1.0 if source.file.closed else source.file.tell() / max(1, source.size)

    def options(self, options: Options | None = None) -> Options:
        """`options`, with the recording's `--secret`, `--follow`, `--name-key` and size limit."""
        options, header = options or Options(), self._header
        limit = options.max_message_size
        if limit == Options.max_message_size:
            limit = max(limit, header.max_message_size)
        return dataclasses.replace(
            options,
            secret=self._with_recorded(options.secret, header.secret),
            follow=self._with_recorded(options.follow, header.follow),
            name_key=options.name_key or header.name_key,
            max_message_size=limit,
        )

    def items(
        self, pipeline: Pipeline | None = None, *, secrets: bool = True, context: bool = False
    ) -> Generator[Item, None, None]:
        """Every message and event in order, with batches whole. Raises UsageError.

        Their connections belong to `pipeline`, but nothing is published and no handler is called.
        Secrets are restored from FILE.secrets; `missing_secrets` tells where that was not done.
        With `context`, each message that the inspector left out comes as a `ContextEvent`.
        """
        source = yield from self._read_items(pipeline, secrets, self._warn, context)
        # Not through `_warn`, as no number of other warnings may crowd this out.
        if source.left_out and not self._told_left_out:
            self._told_left_out = True
            logger.warning("{}: {}", self.path, source.describe_left_out())

    def messages(self) -> Iterator[Message]:
        """The messages alone, each message of a batch on its own."""
        for item in self.items():
            if isinstance(item, Message):
                yield from item.parts or (item,)

    def __iter__(self) -> Iterator[Item]:
        return self.items()

    def _with_recorded(self, given: Sequence[str], recorded: Sequence[str]) -> tuple[str, ...]:
        selectors = list(given)
        for text in recorded:
            with suppress(UsageError):  # it was written for another protocol
                selectors.append(Selector(text, self.protocol).text)
        return tuple(dict.fromkeys(selectors))

    def _read_items(
        self,
        pipeline: Pipeline | None,
        secrets: bool,
        warn: Callable[[str], None],
        context: bool = False,
    ) -> Generator[Item, None, Source]:
        if pipeline is None:
            pipeline = Pipeline(self.protocol, self.options())
            pipeline.live = False
        header = self._header
        # With no grammar to guide it, a blank may have covered a length or a terminator.
        secrets |= self._recut and header.protocol == ANY_BYTES and not header.secret
        deserializer = Deserializer(pipeline, warn, self._recut, self.is_as_recorded, self._port)
        deserializer.is_as_on_the_wire = header.protocol == ANY_BYTES or self._is_sniffed
        deserializer.yields_context = context
        secrets_file = self._secrets_file if secrets else None
        is_own_format = self._format is FileFormat.JSONL
        # Beside a foreign file, the secrets file holds the whole conversation.
        whole = secrets_file if secrets_file and not is_own_format else self._file
        with self._reading(whole) as source:
            if whole is secrets_file:
                lines = jsonl.read(source)
            else:
                lines = formats.read(source, self._format)
                if secrets_file:
                    lines = restored(lines, secrets_file, self._warn)
                elif not is_own_format:
                    deserializer.recut = deserializer.is_foreign = True
            items = deserializer.items(lines)
            if pipeline.options.follow and not header.follow:
                items = with_leads(items, pipeline)
            yield from items
        return source

    @contextmanager
    def _reading(self, input: InputFile) -> Iterator[Source]:
        with files.explained("read", input.path), input.open() as file:
            self._source = source = Source(input.path, file, self._warn, self._port, self._kept)
            try:
                yield source
            except ValueError as error:
                raise source.error(str(error).replace("fromhex() arg", "`hex`")) from None

    @property
    def _secrets_file(self) -> InputFile | None:
        """Looked for until it is found, as a recording in progress may get one at any time."""
        if self._found_secrets is None:
            self._found_secrets = find_secrets(self.path, lambda: self._id, self._warn)
        return self._found_secrets

    @cached_property
    def _id(self) -> str:
        if self._format is FileFormat.JSONL:
            return self._header.id
        with self._file.open() as file:
            return digest(file)

    def _read_header(self, source: Source) -> Header | None:
        if self._format is FileFormat.JSONL:
            return jsonl.read_header(source)
        if secrets_file := self._secrets_file:
            with self._reading(secrets_file) as secrets:
                return jsonl.read_header(secrets, "secrets")
        return None

    def _choose_protocol(
        self, chosen: Protocol | FileName | None, given: Mapping[str, FileName]
    ) -> Protocol:
        header = self._header
        if isinstance(chosen, Protocol):
            return with_options(chosen, **given) if given else chosen
        if chosen is not None:
            return load_protocol(chosen, **self._options_for(chosen, given))
        if name := header.grammar or header.protocol:
            options = self._options_for(name, given)
            try:
                return load_recorded_protocol(name, **options)
            except UsageError as error:
                advice = "" if "--protocol" in str(error) else " (--protocol names another)"
                raise UsageError(f"{self.path}: {error}{advice}") from None
        if self._format is FileFormat.TTR:
            return load_protocol("ribbon", **given)
        if given:
            return load_protocol(only_protocol_with(given), **given)
        with self._reading(self._file) as source:
            source.warn = lambda _: None
            protocol, fits = guess(formats.read(source, self._format))
        doubt = "" if fits else ", as no installed protocol fits it"
        logger.info("reading {} as {}{} (see --protocol)", self.path, protocol.name, doubt)
        return protocol

    def _options_for(self, name: FileName, given: Mapping[str, FileName]) -> dict[str, FileName]:
        """Those that were given, and those of the recording that the protocol `name` takes."""
        known = known_options(name)
        recorded = {key: value for key, value in self._header.options.items() if key in known}
        if "type" in given:  # it would lose to a recorded type for one side
            recorded = {key: value for key, value in recorded.items() if not key.endswith("_type")}
        for key, value in recorded.items():
            if key not in given and os.path.isabs(value) and not os.path.exists(value):
                raise UsageError(
                    f"{self.path} was recorded with {flag(key)} {printable(value)}, which is no "
                    f"longer there; say where it is now with {flag(key)} FILE"
                )
        return {**recorded, **given}

    def _look_at_first_connection(self) -> None:
        with closing(self._read_items(None, secrets=False, warn=lambda _: None)) as items:
            first = next(items, None)
            if first and (self._recut or self._format is FileFormat.PCAP):
                _read_to_first_bytes(first.connection, items)
        if first is None:
            self._refuse_if_empty()
            self.transport = transport_for(self.protocol)
            return
        self.client, self.server = first.connection.client, first.connection.server
        self.transport, self.route = first.connection.transport, first.connection.route
        if self.protocol.unframed and self._recut and self.transport == "tcp":
            raise UsageError(self.protocol.unframed)

    def _refuse_if_empty(self) -> None:
        """A recording may have had no traffic, but any other file was opened by mistake."""
        left_out = f"; {self._source.describe_left_out()}" if self._source.left_out else ""
        if self._port:
            what = f"connection with port {self._port} at either end"
            raise UsageError(f"{self.path} has no {what}{left_out}")
        if self._format is not FileFormat.JSONL:
            raise UsageError(f"{self.path} holds no TCP or UDP traffic{left_out}")

    def _warn(self, text: str) -> None:
        if text not in self._warned and len(self._warned) <= _MOST_WARNINGS:
            self._warned.add(text)
            is_last = len(self._warned) > _MOST_WARNINGS
            logger.warning("{}", f"{self.path} has more faults than these" if is_last else text)


def _read_to_first_bytes(connection: Connection, items: Iterator[Item]) -> None:
    """Only those tell whether what the file knows as TCP carries WebSocket."""
    with suppress(UsageError):  # damage is told when the real reading gets there
        for item in islice(items, _ITEMS_TO_FIRST_BYTES):
            if item.sender and item.connection is connection:
                return


def open_capture(
    path: FileName,
    protocol: Protocol | FileName | None = None,
    port: int | None = None,
    **options: FileName,
) -> Capture:
    """Open a `.jsonl`, `.pcap`, `.pcapng`, `.har`, `.ttr` or `.ttrm` file. Raises UsageError.

    `protocol` decodes it afresh, whatever it was recorded as. `port` picks the connections that
    have that port at either end. `options` are the protocol's, in place of any that were recorded.
    """
    return Capture(Path(path), protocol, port, options)


def as_capture(capture: Capture | FileName, options: Options | None) -> Capture:
    """A file is opened with those of `options` that are the protocol's."""
    if isinstance(capture, Capture):
        return capture
    return Capture(Path(capture), None, None, (options or Options()).for_protocol())
