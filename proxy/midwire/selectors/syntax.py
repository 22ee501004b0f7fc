"""The spelling of selectors: text in, steps out."""

import json
import re
from dataclasses import dataclass
from typing import Any, NoReturn

from ..errors import UsageError, suggest
from ..fields.paths import ABSENT
from ..fields.shapes import ANYTHING
from ..grammar import SIDES, Side

MAX_STEPS = 64

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_WORD = rf'{_QUOTED}|[^\s."\[\]=!~<>]+'
_SENDER = re.compile(r"([A-Za-z]+):\s*")
_KEY = re.compile(_WORD)
_ALTERNATIVE = re.compile(rf'{_QUOTED}|[^\s."\[\]=!~<>|]+')
_SEARCH = re.compile(rf"\.\.((?:{_ALTERNATIVE.pattern})(?:\|(?:{_ALTERNATIVE.pattern}))*)")
_INDEX = re.compile(r"\[\s*(\*|-?[0-9]{1,18})\s*\]")
_NOT_TEXT = r"-?[0-9]+(?:\.[0-9]+)?|true|false"
_NOT_TEXT_NAME = re.compile(_NOT_TEXT, re.IGNORECASE)
_NOT_TEXT_KEY = re.compile(rf"\[\s*({_NOT_TEXT})\s*\]", re.IGNORECASE)
_FILTER = re.compile(
    rf"\[\s*((?:{_WORD})(?:\.(?:{_WORD}))*)\s*(!=|==|<=|>=|[=~<>])\s*({_QUOTED}\s*|[^\]]*)\]"
)


@dataclass(frozen=True)
class Key:
    name: str
    quoted: bool = False
    """The user insists on this spelling."""


@dataclass(frozen=True)
class Index:
    position: int | None
    """None is every element."""


@dataclass(frozen=True)
class Search:
    """`..a|b`: each field with one of these names, at any depth."""

    keys: tuple[Key, ...]


@dataclass(frozen=True)
class Filter:
    """Picks a list's elements, or guards a record."""

    keys: tuple[Key, ...]
    operator: str
    text: str
    literal: Any
    """`text` read as a number, a boolean or null, where it is one."""
    quoted: bool = False

    @property
    def needs_text(self) -> bool:
        """Whether only a value that holds `text`, which is ASCII, can pass."""
        is_text = self.operator == "~" or (self.operator == "=" and isinstance(self.literal, str))
        return is_text and self.text.isascii()

    def accepts(self, value: Any) -> bool:
        for key in self.keys:
            found = find_key(value, key.name)
            if found is ABSENT:
                return False
            value = value[found]
        if type(value) is str and self.operator == "=":
            return value == self.text
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        wanted = self.text if isinstance(value, str) else self.literal
        if self.operator == "=":
            return bool(value == wanted)
        if self.operator == "!=":
            return bool(value != wanted)
        if self.operator == "~":
            return isinstance(value, str) and self.text in value
        if not (isinstance(value, int | float) and isinstance(wanted, int | float)):
            return False
        if value == wanted:
            return self.operator.endswith("=")
        return value < wanted if self.operator[0] == "<" else value > wanted


Step = Key | Index | Search | Filter


def find_key(record: Any, name: str) -> Any:
    """The key that `name` spells, or ABSENT. In msgpack it may be a number or a boolean."""
    if type(record) is not dict:
        return ABSENT
    if name in record:
        return name
    return find_other_key(record, name) if _NOT_TEXT_NAME.fullmatch(name) else ABSENT


def find_other_key(record: dict[Any, Any], name: str) -> Any:
    """A key that is not text, by its spelling: Python takes 1, 1.0 and True for one key."""
    return next((key for key in record if repr(key).lower() == name.lower()), ABSENT)


def parse(text: str) -> tuple[Side | None, list[Step], str]:
    """The sender, the steps (of which the first is the name) and any `=VALUE` that follows."""
    sender, position = _sender(text)
    steps: list[Step] = []
    step: Step
    while not steps or text[position : position + 1] in (".", "["):
        if steps and text[position] == "[":
            step, position = _bracket(text, position)
        elif steps and (search := _SEARCH.match(text, position)):
            keys = tuple(_key(text, word) for word in _ALTERNATIVE.findall(search[1]))
            step, position = Search(keys), search.end()
        elif word := _KEY.match(text, position + bool(steps)):
            step, position = _key(text, word[0]), word.end()
        else:
            _fail(text, position + bool(steps), "a field name" if steps else "a message name or *")
        steps.append(step)
        if len(steps) > MAX_STEPS:
            raise UsageError(f"a selector may have {MAX_STEPS} steps at most")
    rest = text[position:].lstrip()
    if rest and not rest.startswith("="):
        _fail(text, position, "'.', '[' or the end")
    return sender, steps, rest


def _sender(text: str) -> tuple[Side | None, int]:
    prefix = _SENDER.match(text)
    if not prefix:
        return None, 0
    for side in SIDES:
        if prefix[1].lower() == side:
            return side, prefix.end()
    raise UsageError(
        f"{prefix[1]!r} is not a sender; {suggest(prefix[1], SIDES)} "
        "(put a name that holds a colon in double quotes)"
    )


def _bracket(text: str, position: int) -> tuple[Step, int]:
    if index := _INDEX.match(text, position):
        return Index(None if index[1] == "*" else int(index[1])), index.end()
    if key := _NOT_TEXT_KEY.match(text, position):
        return Key(key[1], quoted=True), key.end()
    found = _FILTER.match(text, position)
    if not found:
        _fail(text, position, "[NUMBER], [*] or [FIELD=VALUE]")
    keys = tuple(_key(text, word) for word in _KEY.findall(found[1]))
    operator, value = found[2].replace("==", "="), found[3].strip()
    if re.fullmatch(_QUOTED, value):
        value = _key(text, value).name
        return Filter(keys, operator, value, value, quoted=True), found.end()
    value = re.sub(r"^'(.*)'$", r"\1", value)
    literal = ANYTHING.read(value.lower() if value.lower() in ("true", "false") else value)
    return Filter(keys, operator, value, literal), found.end()


def _key(text: str, word: str) -> Key:
    if not word.startswith('"'):
        return Key(word)
    try:
        return Key(json.loads(word), quoted=True)
    except ValueError:
        _fail(text, text.index(word), "a string as JSON spells it")


def _fail(text: str, position: int, expected: str) -> NoReturn:
    # What follows the fault may be a secret that the user meant to set.
    raise UsageError(f"expected {expected} at column {position + 1} of {text[: position + 1]!r}")
