"""Calling handlers, and what happens when one of them fails."""

from collections import Counter
from collections.abc import Awaitable, Callable
from inspect import isawaitable
from typing import Any

import trio
from loguru import logger

from ..errors import DecodeError, describe_failure
from ..fields.paths import FieldPath
from .aside import LARGE_MESSAGE, GrammarThreads
from .message import Message, SendHook
from .plugin import Handler


class Dispatcher:
    """Calls handlers. One that raises is reported, and the message goes on as it was before."""

    def __init__(self) -> None:
        self.failures: Counter[str] = Counter()
        self.threads = GrammarThreads()
        self._told_of_return: set[str] = set()
        self.on_failure: Callable[[BaseException], None] | None = None
        """Is given each exception of a plugin, so that a test can fail with it."""

    def call(
        self, handler: Handler, message: Message, *, may_wait: bool = False
    ) -> Awaitable[None] | None:
        """Run `handler` if it applies.

        An async one leaves something to await. With `may_wait`, so does a large message's edit.
        """
        before = message.send_hooks, message.remarks, message.dropped, message.assigned
        try:
            selector = handler.selector
            must_match = selector.matches_redacted or not handler.tests_itself
            if selector.steps and must_match and not selector.matches(message):
                return None
            result = handler.function(message)
            if result is not None:
                if isawaitable(result):
                    return self._finish(result, handler, message, before)
                self._note_return(result, handler)
            if may_wait and _has_large_edit(message):
                return self._finish(None, handler, message, before)
            message.commit_edits(handler.name)
        except BaseException as error:
            if _ends_the_task(error):
                raise
            self._undo(error, handler, message, before)
        return None

    async def _finish(
        self, result: Awaitable[Any] | None, handler: Handler, message: Message, before: Any
    ) -> None:
        try:
            if result is not None:
                self._note_return(await result, handler)
            if _has_large_edit(message):
                await self.threads.commit_edits(message, handler.name)
            else:
                message.commit_edits(handler.name)
        except BaseException as error:
            if _ends_the_task(error):
                raise
            self._undo(error, handler, message, before)

    def _note_return(self, result: Any, handler: Handler) -> None:
        if isinstance(result, dict | str | bytes) and handler.name not in self._told_of_return:
            self._told_of_return.add(handler.name)
            logger.warning("what {} returns is ignored; edit message.fields", handler.name)

    def _undo(
        self,
        error: BaseException,
        handler: Handler,
        message: Message,
        before: tuple[tuple[SendHook, ...], tuple[str, ...], bool, tuple[FieldPath, ...]],
    ) -> None:
        message.discard_draft()
        message.send_hooks, message.remarks, message.dropped, message.assigned = before
        if isinstance(error, DecodeError) and message.error:
            return  # it asked for fields that this message lacks, and the log flags that already
        self.report(handler.name, f"left {message.name!r} as it was", error, message)

    def report(
        self, culprit: str, outcome: str, error: BaseException, message: Message | None = None
    ) -> None:
        """Tell of the first failures, then of every tenfold, so that one cannot flood the rest."""
        if self.on_failure:
            self.on_failure(error)
        self.failures[culprit] += 1
        count = self.failures[culprit]
        if count <= 3 or str(count).rstrip("0") == "1":
            cause = describe_failure(error)
            cause = message.connection.secrets.scrub(cause, message) if message else cause
            tally = f" (failure {count:,})" if count > 3 else ""
            logger.error("{} {}: {}{}", culprit, outcome, cause, tally)


def _has_large_edit(message: Message) -> bool:
    return len(message.original) > LARGE_MESSAGE and message.has_edited_fields


def _ends_the_task(error: BaseException) -> bool:
    """All else is the handler's own failure, `sys.exit` and `pytest.fail` included."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(_ends_the_task, error.exceptions))
    return isinstance(error, trio.Cancelled | KeyboardInterrupt | GeneratorExit)
