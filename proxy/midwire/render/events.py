"""Events in words."""

from ..pipeline.message import Event

_LONGEST_SHOWN_BODY = 256


def needs_notice(event: Event) -> bool:
    """Whether it should stand out. Bytes that wait may be what hangs both peers."""
    return event.is_trouble or event.kind == "waiting" or bool(event.undelivered)


def describe_event(event: Event) -> str:
    """One line about an event that is already redacted."""
    data = event.data
    if event.kind == "waiting":
        return event.text
    if event.kind in ("request", "response"):
        return b"".join(data.strip().splitlines()[:1]).decode(errors="backslashreplace")
    if event.kind == "close-frame":
        reason = data[2:].decode(errors="backslashreplace")
        return f"{int.from_bytes(data[:2])} {reason!r}" if data else "no code"
    if event.kind == "opaque" or (event.kind == "body" and len(data) > _LONGEST_SHOWN_BODY):
        return f"{len(data):,} bytes"
    return repr(data)[1:] if data else event.text
