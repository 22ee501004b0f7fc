"""The log: a line for each message, on standard output."""

from collections.abc import Sequence

import trio
from loguru import logger

from midwire import Item, LogWriter, Message, Pipeline, Plugin, UsageError
from midwire.render import JsonFormat, TextFormat, wants_colour

_STDOUT = 1
_CHECK_SECONDS = 0.25
_SKIP_NOTICES = {
    "text": "... %d lines were skipped while the log was not read\n",
    "json": '{"event": "skipped", "lines": %d}\n',
}


class Log(Plugin):
    name = "log"

    def start(self, pipeline: Pipeline) -> None:
        self._pipeline, options = pipeline, pipeline.options
        self._is_live = pipeline.live
        self._only = pipeline.selectors("--only", options.only)
        self.reads_fields = not self._only
        self._format: TextFormat | JsonFormat = JsonFormat()
        self._unshown = {"eof"}
        if options.format == "text":
            self._format = TextFormat(colour=wants_colour(_STDOUT), verbose=options.verbose)
            if pipeline.live:
                self._unshown |= {"reset", "error"}  # standard error has told of them already
        self._writer = LogWriter(
            _STDOUT, _SKIP_NOTICES[options.format], never_skips=not pipeline.live
        )
        # One record holds a whole batch, since a call to loguru costs as much as several lines.
        # TRACE keeps it from the sinks of a program that embeds midwire.
        self._logger = logger.bind(traffic=id(self)).opt(raw=True)
        self._sink = logger.add(
            self._writer.write,
            level="TRACE",
            format="{message}",
            filter=lambda record: record["extra"].get("traffic") == id(self),
            diagnose=False,
        )

    @property
    def has_failed(self) -> bool:
        """Whether standard output takes no more, so that all further lines are lost."""
        return self._writer.failure is not None

    def observe(self, items: Sequence[Item]) -> None:
        if self._only:
            text = "".join(map(self._render_if_chosen, items))
        else:
            unshown = self._unshown
            text = self._format.render([item for item in items if item.kind not in unshown])
        if text:
            self._logger.trace(text)
        self.congested = self._writer.congested

    def pass_over(self, item: Item) -> None:
        """Be told of a recorded item that is left out, as the pictures of `-v` need them all."""
        if self._pipeline.options.verbose:
            self._pipeline.flush()
        self._follow(item)

    async def relieve(self) -> None:
        await self._writer.relieve()
        self.congested = False

    async def run(self) -> None:
        """Traffic goes on without its log, perhaps for hours, so say at once that it does."""
        if self._is_live:
            while not self._writer.failure:
                await trio.sleep(_CHECK_SECONDS)
            cause = str(self._writer.failure.strerror).lower()
            logger.warning("the log has stopped, and traffic goes on: standard output: {}", cause)

    def close(self) -> None:
        logger.remove(self._sink)
        missed, failure = self._writer.close(), self._writer.failure
        if failure and not isinstance(failure, BrokenPipeError):
            cause = str(failure.strerror).lower()
            raise UsageError(f"the log lost {missed:,} lines: standard output: {cause}")
        # A reader that has seen enough of a capture, as `head` does, has missed nothing.
        if missed and (self._is_live or not failure):
            logger.warning("{:,} lines of the log were skipped, as nothing read them", missed)

    def _render_if_chosen(self, item: Item) -> str:
        if isinstance(item, Message) and any(each.matches(item) for each in self._only):
            return self._format.render((item,))
        self._follow(item)
        return ""

    def _follow(self, item: Item) -> None:
        shown = item.redacted()  # it may bring a secret that a chosen message repeats
        if isinstance(self._format, TextFormat) and isinstance(shown, Message):
            self._format.follow(shown)
