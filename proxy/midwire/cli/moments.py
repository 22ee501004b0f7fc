"""A moment in a capture, as `--since` and `--until` take it."""

import re
from collections.abc import Callable
from datetime import datetime, time, timedelta

Moment = Callable[[float], float]
"""From the time of a capture's first line to a time in it, both in seconds since 1970."""

_UNITS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}
_NUMBER = re.compile(rf"\+?([0-9]+\.?[0-9]*|\.[0-9]+) *({'|'.join(_UNITS)})")
_EPOCH_FROM = 10**9  # no capture lasts 31 years


def moment(text: str) -> Moment:
    """Raises ValueError."""
    text = text.strip()
    if number := _NUMBER.fullmatch(text.lower()):
        seconds = float(number[1]) * _UNITS[number[2]]
        return lambda start: seconds if seconds >= _EPOCH_FROM else start + seconds
    try:
        if re.match(r"[0-9]{1,2}:", text):
            clock = time.fromisoformat(text if text[2] == ":" else f"0{text}")
            return lambda start: _nearest(clock, start)
        date = datetime.fromisoformat(text).timestamp()
    except (ValueError, IndexError):
        raise ValueError(
            "give a time from the start (90, 1.5s, 2m), a time of day (14:03:20), or a date "
            "(2027-01-02T14:03:20)"
        ) from None
    return lambda start: date


def _nearest(clock: time, start: float) -> float:
    """A recording may run past midnight, so an hour long gone by then means the next day."""
    day = datetime.combine(datetime.fromtimestamp(start, clock.tzinfo), clock)
    return (day + timedelta(days=day.timestamp() < start - 12 * 3600)).timestamp()
