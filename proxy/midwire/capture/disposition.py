"""What became of a message, from the engine's terms to a capture's and back.

A reader ignores the keys that it does not know, so `undelivered` alone would let an older one
replay the message as if it had been sent. It is therefore stored with `dropped`, which has always
meant "not sent", and with a remark, which every reader shows.
"""

from typing import Any

from msgspec import UNSET

from ..fields.paths import ABSENT
from ..pipeline.message import Change, Event, Message
from ..redaction import HIDDEN
from ..render import from_jsonable, jsonable
from .line import Disposition, StoredChange

_UNEVENTFUL = Disposition()
_UNDELIVERED_REMARK = "undelivered"


def disposition_of(message: Message) -> Disposition | None:
    """None for a message that was simply forwarded."""
    parts = [disposition_of(part) for part in message.parts]
    data = message.data
    if not (
        data is not message.original
        or message.changes
        or message.dropped
        or message.injected
        or message.undelivered
        or message.remarks
        or message.overtook
        or message.hidden
        or any(parts)
    ):
        return None
    # An edit of a batch as a whole quotes its bytes, and with them the secrets of its parts.
    hide_values = bool(parts and message.hidden)
    undelivered = _why_undelivered(message)
    disposition = Disposition(
        sent=None if data == message.original else data.hex(),
        changes=tuple(_stored(change, hide_values) for change in message.changes),
        dropped=message.dropped or bool(undelivered),
        undelivered=undelivered,
        injected=message.injected,
        by=message.by,
        overtook=message.overtook,
        remarks=(*message.remarks, _UNDELIVERED_REMARK) if undelivered else message.remarks,
        hidden=() if parts else tuple(tuple(jsonable(path)) for path in message.hidden),
        parts=tuple(part or _UNEVENTFUL for part in parts) if any(parts) else (),
    )
    return None if disposition == _UNEVENTFUL else disposition


def disposition_of_event(event: Event, *, is_masked: bool) -> Disposition | None:
    if not (is_masked or event.undelivered):
        return None
    return Disposition(
        dropped=bool(event.undelivered),
        undelivered=event.undelivered,
        hidden=((),) if is_masked else (),
    )


def apply_disposition(message: Message, disposition: Disposition) -> None:
    """Do to `message` what was once done to it. Raises ValueError."""
    changes = [
        Change(_path(change.path), _value(change.old), _value(change.new), change.by)
        for change in disposition.changes
    ]
    if disposition.sent is not None:
        message.rewrite(bytes.fromhex(disposition.sent), changes)
    elif changes:
        message.rewrite(message.data, changes)
    message.dropped = disposition.dropped and not disposition.undelivered
    message.undelivered = disposition.undelivered
    message.injected, message.by = disposition.injected, disposition.by
    message.remarks = tuple(each for each in disposition.remarks if each != _UNDELIVERED_REMARK)
    message.overtook = disposition.overtook
    message.hidden = tuple(map(_path, disposition.hidden))
    if len(disposition.parts) == len(message.parts):
        for part, its_disposition in zip(message.parts, disposition.parts, strict=True):
            apply_disposition(part, its_disposition)
        message.hidden += tuple(path for part in message.parts for path in part.hidden)
    elif message.kind == "content" and len(message.parts) == 1:
        apply_disposition(message.parts[0], disposition)  # it was stored without its batch
    for part in message.parts:
        if not part.dropped:
            part.undelivered = part.undelivered or message.undelivered


def _why_undelivered(message: Message) -> str:
    """A batch is sent whole or not at all, so what holds for one of its parts holds for it."""
    if message.dropped:
        return ""
    return next((each.undelivered for each in (message, *message.parts) if each.undelivered), "")


def _stored(change: Change, hide_values: bool) -> StoredChange:
    def spell(value: Any) -> Any:
        if value is ABSENT:
            return UNSET
        try:
            return HIDDEN if hide_values else jsonable(value)
        except RecursionError:
            return "(nested too deeply to quote)"

    path = tuple(jsonable(change.path))
    return StoredChange(path, change.by, spell(change.old), spell(change.new))


def _path(steps: tuple[Any, ...]) -> tuple[Any, ...]:
    values = map(_value, steps)
    return tuple(repr(step) if isinstance(step, dict | list) else step for step in values)


def _value(stored: Any) -> Any:
    return ABSENT if stored is UNSET else from_jsonable(stored)
