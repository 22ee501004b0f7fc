"""The log: a line for each message, on standard output."""

from collections.abc import Sequence

from loguru import logger

from midwire import Item, LogWriter, Message, Pipeline, Plugin
from midwire.render import JsonFormat, TextFormat, wants_colour

_STDOUT = 1
_APOLOGIES = {
    "text": "... %d lines were skipped while the log was not read\n",
    "json": '{"event": "skipped", "lines": %d}\n',
}


class Log(Plugin):
    name = "log"

    def start(self, pipeline: Pipeline) -> None:
        options = pipeline.options
        self._only = pipeline.selectors("--only", options.only)
        self._format: TextFormat | JsonFormat = JsonFormat()
        self._unshown = {"eof"}
        if options.format == "text":
            self._format = TextFormat(colour=wants_colour(_STDOUT), verbose=options.verbose)
            if pipeline.live:
                self._unshown |= {"reset", "error"}  # standard error has told of them already
        self.outlet = LogWriter(_STDOUT, _APOLOGIES[options.format], patient=not pipeline.live)
        # One record holds a whole batch, since a call to loguru costs as much as several lines.
        # TRACE keeps it from the sinks of a program that embeds midwire.
        self._logger = logger.bind(traffic=id(self)).opt(raw=True)
        self._sink = logger.add(
            self.outlet.write,
            level="TRACE",
            format="{message}",
            filter=lambda record: record["extra"].get("traffic") == id(self),
            diagnose=False,
        )

    def observe(self, items: Sequence[Item]) -> None:
        if self._only:
            text = "".join(map(self._render_if_chosen, items))
        else:
            unshown = self._unshown
            text = self._format.render([item for item in items if item.kind not in unshown])
        if text:
            self._logger.trace(text)
        self.congested = self.outlet.congested

    async def relieve(self) -> None:
        await self.outlet.relieve()
        self.congested = False

    def close(self) -> None:
        logger.remove(self._sink)
        missed, failure = self.outlet.close(), self.outlet.failure
        if failure and not isinstance(failure, BrokenPipeError):
            logger.error("the log lost {:,} lines: {}", missed, failure.strerror)
        elif missed and not failure:
            logger.warning("{:,} lines of the log were skipped, as nothing read them", missed)

    def _render_if_chosen(self, item: Item) -> str:
        if isinstance(item, Message) and any(each.matches(item) for each in self._only):
            return self._format.render((item,))
        shown = item.redacted()  # it may bring a secret that a chosen message repeats
        if isinstance(self._format, TextFormat) and isinstance(shown, Message):
            self._format.follow(shown)
        return ""
