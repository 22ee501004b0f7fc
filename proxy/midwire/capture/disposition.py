"""What became of a message, from the engine's terms to a capture's and back."""

from typing import Any

from msgspec import UNSET

from ..fields.paths import ABSENT
from ..pipeline.message import Change, Message
from ..redaction.secrets import HIDDEN
from ..render import from_jsonable, jsonable
from .line import Disposition, Edit

_UNEVENTFUL = Disposition()


def fate_of(message: Message) -> Disposition | None:
    parts = [fate_of(part) for part in message.parts] if message.parts else ()
    data = message.data
    if not (
        data is not message.original
        or message.changes
        or message.dropped
        or message.injected
        or message.remarks
        or message.hidden
        or any(parts)
    ):
        return None
    # An edit of a batch as a whole quotes its bytes, and with them the secrets of its parts.
    blind = bool(parts and message.hidden)
    fate = Disposition(
        sent=None if data == message.original else data.hex(),
        changes=tuple(_edit(change, blind) for change in message.changes),
        dropped=message.dropped,
        injected=message.injected,
        by=message.by,
        remarks=message.remarks,
        hidden=() if parts else tuple(tuple(jsonable(path)) for path in message.hidden),
        parts=tuple(part or _UNEVENTFUL for part in parts) if any(parts) else (),
    )
    return None if fate == _UNEVENTFUL else fate


def befall(message: Message, fate: Disposition) -> None:
    """Do to `message` what was once done to it. Raises ValueError."""
    changes = [
        Change(_path(edit.path), _value(edit.old), _value(edit.new), edit.by)
        for edit in fate.changes
    ]
    if fate.sent is not None or changes:
        message.rewrite(message.data if fate.sent is None else bytes.fromhex(fate.sent), changes)
    message.dropped, message.injected, message.by = fate.dropped, fate.injected, fate.by
    message.remarks = fate.remarks
    message.hidden = tuple(map(_path, fate.hidden))
    if len(fate.parts) == len(message.parts):
        for part, its_fate in zip(message.parts, fate.parts, strict=True):
            befall(part, its_fate)
            message.hidden += part.hidden


def _edit(change: Change, blind: bool) -> Edit:
    def stored(value: Any) -> Any:
        try:
            return UNSET if value is ABSENT else HIDDEN if blind else jsonable(value)
        except RecursionError:
            return "(nested too deeply to quote)"

    return Edit(tuple(jsonable(change.path)), change.by, stored(change.old), stored(change.new))


def _path(steps: tuple[Any, ...]) -> tuple[Any, ...]:
    values = map(_value, steps)
    return tuple(repr(step) if isinstance(step, dict | list) else step for step in values)


def _value(stored: Any) -> Any:
    return ABSENT if stored is UNSET else from_jsonable(stored)
