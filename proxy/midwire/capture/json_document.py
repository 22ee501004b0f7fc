"""Files that are one JSON value, and so are read whole."""

import json
from datetime import UTC, datetime
from typing import IO, Any

from .line import LATEST_TIME
from .source import Source

LARGEST = 1 << 29


def load(source: Source, what: str) -> Any:
    if not source.kept:
        source.kept.append(parse(source, source.file, what))
    return source.kept[0]


def check_size(source: Source, size: int, what: str) -> None:
    if size > LARGEST:
        raise source.error(f"{what} may have up to {LARGEST >> 20} MiB")


def parse(source: Source, file: IO[bytes], what: str) -> Any:
    check_size(source, source.size, what)
    try:
        return json.load(file)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno:,}, column {error.colno:,}"
        raise source.error(f"not {what}, as it is not JSON: {error.msg}", place) from None
    except UnicodeDecodeError as error:
        raise source.error(f"not {what}, as it is not text", f"byte {error.start:,}") from None
    except RecursionError:
        raise source.error(f"not {what}: it is nested too deeply") from None


def inside(value: Any, *keys: str) -> Any:
    """What lies under these keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def time_of(text: Any) -> float:
    """An ISO 8601 date in seconds since 1970, or 0 if it is none."""
    try:
        date = datetime.fromisoformat(text)
        time = date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except (TypeError, ValueError):
        return 0.0
    return time if 0 <= time < LATEST_TIME else 0.0
