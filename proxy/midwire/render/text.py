"""Messages and events as aligned lines for a person."""

import os
import time
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from ..fields.paths import ABSENT, Fields, format_path
from ..pipeline.aside import LARGE_MESSAGE
from ..pipeline.connection import Connection
from ..pipeline.message import Change, Event, Item, Message
from ..redaction import HIDDEN
from .abridge import abridged
from .detail import draw, hex_dump
from .escape import printable, shortened
from .events import describe_event, needs_notice

LONGEST_SUMMARY = 2000
_LONGEST_VALUE = 200
_MOST_CHANGES = 12
_NAME_WIDTH = 12
_INDENT = " " * 4

_STYLES = {"client": "36", "server": "35", "name": "1", "quiet": "2", "edit": "33", "bad": "31"}


def wants_colour(descriptor: int) -> bool:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return os.isatty(descriptor) and not plain


def summarize(message: Message) -> str:
    """The fields of a redacted message on one line, or why it has none."""
    return _summary(message, message.view)


def _summary(message: Message, fields: Fields) -> str:
    if not fields and message.error:
        return f"undecodable, {message.error}: {shortened(repr(message.data)[1:], _LONGEST_VALUE)}"
    try:
        return message.type.summarize(fields)
    except Exception:  # a protocol's own summary met fields that it did not foresee
        return repr(fields)


def describe_change(change: Change, message: Message) -> str:
    show = message.type.shape.at(message.view, change.path).show if change.path else repr

    def spell(value: Any) -> str:
        try:
            text = repr(value) if value is ABSENT or value == HIDDEN else show(value)
        except Exception:  # a forced or fuzzed value need not be of the field's type
            text = repr(value)
        return shortened(text, _LONGEST_VALUE)

    place = format_path(change.path) or "bytes"
    return f"{place}: {spell(change.old)} -> {spell(change.new)} by {change.by}"


class TextFormat:
    def __init__(self, *, colour: bool = False, verbose: bool = False, clock: bool = True) -> None:
        self._colour, self._verbose, self._clock = colour, verbose, clock
        self._scenes: WeakKeyDictionary[Connection, Any] = WeakKeyDictionary()
        self._second, self._second_text = 0, ""

    def render(self, items: Iterable[Item]) -> str:
        lines = []
        when = connection = sender = None
        head = ""
        for item in items:
            # Messages that arrived in one read share their head.
            if item.time is not when or item.connection is not connection or item.sender != sender:
                when, connection, sender = item.time, item.connection, item.sender
                head = self._head(item)
            if isinstance(item, Event):
                lines.append(self._event(head, item.redacted()))
                continue
            item = item.connection.secrets.redact(item)
            fields = item.view
            is_abridged = len(item.original) > LARGE_MESSAGE and not item.type.has_own_summary
            if is_abridged:
                fields = abridged(fields, item.type.shape, LONGEST_SUMMARY)
            body = item.name.ljust(_NAME_WIDTH) + " " + _summary(item, fields)
            if is_abridged and len(body) > LONGEST_SUMMARY:
                body = f"{printable(body[:LONGEST_SUMMARY])}... ({len(item.data):,} bytes in all)"
            elif len(body) > LONGEST_SUMMARY or not body.isprintable():
                body = printable(shortened(body, LONGEST_SUMMARY))
            if self._colour:
                body = self._painted_body(body, item)
            notes = item.notes
            if notes or item.changes or item.by or item.remarks or item.undelivered:
                body += self._tail(item, notes)
            lines.append(f"{head}{body}\n")
            if self._verbose:
                lines += [f"{_INDENT}{line}\n" for line in self._details(item)]
            item.forget_fields()
        return "".join(lines)

    def follow(self, message: Message) -> None:
        """Keep the verbose form's pictures true to a redacted message that is not shown."""
        if self._verbose:
            self._advance(message)

    def _head(self, item: Item) -> str:
        sender = f"{item.sender}> " if item.sender else " " * 8
        if self._colour and item.sender:
            sender = self._paint(item.sender, sender)
        if not self._clock:
            return sender
        if (second := int(item.time)) != self._second:
            self._second = second
            self._second_text = time.strftime("%H:%M:%S", time.localtime(second))
        stamp = f"{self._second_text}.{int(item.time % 1 * 1000):03} #{item.connection.id:<3} "
        return (self._paint("quiet", stamp) if self._colour else stamp) + sender

    def _event(self, head: str, event: Event) -> str:
        body = printable(shortened(describe_event(event), LONGEST_SUMMARY))
        if event.undelivered:
            body += printable(f"  [undelivered: {event.undelivered}]")
        style = "bad" if needs_notice(event) else "quiet"
        line = f"{head}{self._paint(style, f'({event.kind})'.ljust(_NAME_WIDTH) + ' ' + body)}\n"
        if self._verbose and event.kind in ("request", "response"):
            headers = event.data.decode(errors="backslashreplace").strip().splitlines()[1:]
            line += "".join(f"{_INDENT}{printable(header)}\n" for header in headers)
        return line

    def _painted_body(self, body: str, message: Message) -> str:
        name, space, rest = body.partition(" ")
        return (
            self._paint("name", name)
            + space
            + (self._paint("bad", rest) if message.error else rest)
        )

    def _tail(self, message: Message, notes: list[str]) -> str:
        changes = message.changes
        remarks = [describe_change(change, message) for change in changes[:_MOST_CHANGES]]
        if len(changes) > _MOST_CHANGES:
            remarks.append(f"and {len(changes) - _MOST_CHANGES:,} more changes")
        if message.by:
            remarks.append(f"{'dropped' if message.dropped else 'injected'} by {message.by}")
        remarks += message.remarks
        if message.undelivered:
            remarks.append(f"undelivered: {message.undelivered}")
        remarks += notes
        style = "bad" if message.undelivered else "edit"
        return "  " + self._paint(style, printable(f"[{'; '.join(remarks)}]"))

    def _details(self, message: Message) -> list[str]:
        lines = hex_dump(message)
        scene = self._advance(message)
        for picture in message.connection.pipeline.protocol.draw(scene, message):
            lines += draw(picture, colour=self._colour)
        return lines

    def _advance(self, message: Message) -> Any:
        connection = message.connection
        scene = connection.pipeline.protocol.follow(self._scenes.get(connection), message)
        self._scenes[connection] = scene
        return scene

    def _paint(self, style: str, text: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self._colour else text
