"""Reading a rules file."""

import re
import tomllib
from pathlib import Path
from typing import Any

from midwire import HIDDEN, Protocol, UsageError, suggest

from .rule import Rule

LARGEST_FILE = 4 << 20
_HEADER = re.compile(r"^[ \t]*\[\[[ \t]*rules?[ \t]*\]\]", re.IGNORECASE | re.MULTILINE)


def read_rules(path: Path, protocol: Protocol) -> list[Rule]:
    """Raises UsageError with the file, the line and the cause."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise UsageError(f"{path} is larger than a rules file may be, {LARGEST_FILE >> 20} MiB")
        text = path.read_text(encoding="utf-8-sig")
        document = tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"{path}: {str(error.strerror).lower()}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    if len(document) > 1 and all(key.lower() == "rule" for key in document):
        raise UsageError(f"{path}: spell every [[rule]] alike, or their order is lost")
    rules: list[Rule] = []
    lines = _header_lines(text)
    for key, tables in document.items():
        if key.lower() != "rule":
            raise UsageError(
                f"{path}: unknown key {key!r} outside a [[rule]]; {suggest(key, ['rule'])}"
            )
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise UsageError(f"{path}: start each rule with [[rule]], in double brackets")
        for number, table in enumerate(tables, 1):
            line = f", line {lines[number - 1]}" if len(lines) == len(tables) else ""
            place = f"{path}{line}: rule {number}"
            try:
                _refuse_placeholder(table)
                rules.append(Rule(table, protocol))
            except UsageError as error:
                raise UsageError(f"{place}: {error}") from None
            rules[-1].label = f"{place} ({rules[-1].selector.text})"
    return rules


def _refuse_placeholder(table: dict[str, Any]) -> None:
    """The inspector copies rules without their secrets."""
    if HIDDEN in repr(table):
        raise UsageError(f"{HIDDEN} only stands for a secret; write the real value in its place")


def _header_lines(text: str) -> list[int]:
    return [number for number, line in enumerate(text.split("\n"), 1) if _HEADER.match(line)]
