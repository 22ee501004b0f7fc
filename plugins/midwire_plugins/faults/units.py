"""Durations and sizes as people write them."""

import re
from collections.abc import Mapping
from typing import Any

from midwire import UsageError

_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_BYTES = {"": 1, "b": 1, "kb": 1e3, "kib": 1 << 10, "mb": 1e6, "mib": 1 << 20}
_QUANTITY = re.compile(r"\s*([0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+)\s*([a-z]*)\s*")


def _quantity(text: str, units: Mapping[str, float]) -> float | None:
    found = _QUANTITY.fullmatch(text.lower())
    return float(found[1]) * units[found[2]] if found and found[2] in units else None


def seconds(key: str, setting: Any) -> float:
    value = _quantity(str(setting), _SECONDS)
    if value is None and str(setting) != "0":
        raise UsageError(f'{key} takes a time with its unit, such as "200ms" or "1.5s"')
    return value or 0.0


def size(key: str, setting: Any) -> int:
    value = _quantity(str(setting), _BYTES)
    if value is None or value < 1:
        raise UsageError(f'{key} takes a number of bytes, 1 or more, such as 10 or "64KiB"')
    return int(value)
