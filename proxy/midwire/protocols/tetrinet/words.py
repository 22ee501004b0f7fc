"""The kinds of word in TetriNET's messages. All text is Latin-1, which loses nothing."""

import re
from collections.abc import Callable, Mapping
from typing import IO, Any

from construct import Construct

from midwire import DecodeError, EncodeError, shapes

ENCODING = "latin-1"


class Word(Construct):  # type: ignore[misc]
    """One field of a `Line`. The line joins its words' patterns, and so parses in one match."""

    lead = " "
    """The pattern of what stands before the word. A new word gets one space."""
    pattern = r"[^ \xff]*"
    until = r"(?![^ \xff])"
    """A lookahead that says where the word may end."""
    expected = "a word"
    shape: shapes.Shape
    read: Callable[[str], Any] = str

    def write(self, value: Any) -> str:
        return str(value)

    def _parse(self, stream: IO[bytes], context: Any, path: str) -> Any:
        text = stream.read().decode(ENCODING)
        if not re.fullmatch(self.pattern, text):
            raise DecodeError(f"expected {self.expected}")
        return self.read(text)

    def _build(self, value: Any, stream: IO[bytes], context: Any, path: str) -> Any:
        if not self.shape.admits(value):
            raise EncodeError(f"should be {self.shape.describe()}")
        stream.write(self.write(value).encode(ENCODING))
        return value


class Decimal(Word):
    pattern = "-?[0-9]{1,100}"
    expected = "an integer"
    read = int

    def __init__(self, minimum: int | None = 0, maximum: int | None = None) -> None:
        super().__init__()
        self.shape = shapes.Integer(minimum, maximum)


class Switch(Word):
    """0 or 1. Any other number stays a number, and is noted."""

    pattern = Decimal.pattern
    expected = "0 or 1"

    def __init__(self) -> None:
        super().__init__()
        self.shape = shapes.Boolean()

    def read(self, text: str) -> bool | int:
        return text == "1" if text in ("0", "1") else int(text)

    def write(self, value: Any) -> str:
        return str(int(value))


class Seed(Word):
    pattern = "[0-9A-Fa-f]{8}"
    expected = "8 hex digits"

    def __init__(self) -> None:
        super().__init__()
        self.shape = shapes.Integer(0, 0xFFFFFFFF, optional=True, show=lambda seed: f"0x{seed:08X}")

    def read(self, text: str) -> int:
        return int(text, 16)

    def write(self, value: Any) -> str:
        return f"{value:08X}"


class Name(Word):
    """Text without spaces."""

    def __init__(self, *, optional: bool = False) -> None:
        super().__init__()
        self.shape = shapes.Text(
            shortest=1, forbidden=" \xff", encoding=ENCODING, optional=optional
        )


class Rest(Word):
    """Text up to the terminator. It may be empty, and then the space before it may be missing."""

    lead = r"(?: |(?=\xff))"
    pattern = r"[^\xff]*"
    expected = "text"

    def __init__(self, *, secret: bool = False, optional: bool = False) -> None:
        super().__init__()
        self.lead = " " if optional else self.lead
        self.shape = shapes.Text(
            forbidden="\xff", encoding=ENCODING, secret=secret, optional=optional
        )


class Quoted(Word):
    pattern = r'"[^\n]*?"'
    until = r"(?=[ \r\n])"
    expected = "text in double quotes"

    def __init__(self) -> None:
        super().__init__()
        self.shape = shapes.Text(forbidden='"\n', encoding=ENCODING)

    def read(self, text: str) -> str:
        return text[1:-1]

    def write(self, value: Any) -> str:
        return f'"{value}"'


class Named(Word):
    """A code that has a name. An unknown code stays as it is, and is noted."""

    def __init__(self, names: Mapping[str, str]) -> None:
        super().__init__()
        self._names = names
        self._codes = {name: code for code, name in names.items()}
        self.shape = shapes.Choice(list(self._codes), show=str)

    def read(self, text: str) -> str:
        return self._names.get(text, text)

    def write(self, value: Any) -> str:
        return self._codes.get(str(value), str(value))


class Names(Rest):
    """Any number of names."""

    def __init__(self) -> None:
        super().__init__()
        self.shape = shapes.ListOf(Name().shape)

    def read(self, text: str) -> list[str]:
        return list(filter(None, text.split(" ")))

    def write(self, value: Any) -> str:
        return " ".join(map(str, value))


class Scores(Rest):
    """A winlist's entries, such as `tred;2`. Names may hold spaces, and `;games` may follow."""

    _ENTRY = r" *+[pt][^;\xff]*+;-?[0-9]{1,100}(?:;[0-9]{1,100})?(?![^ \xff])"
    pattern = f"(?:{_ENTRY})*+ *+"
    until = r"(?=\xff)"
    expected = "entries such as 'palice;3'"

    def __init__(self) -> None:
        super().__init__()
        entry = {
            "kind": shapes.Choice(("player", "team")),
            "name": shapes.Text(forbidden=";\xff", encoding=ENCODING),
            "score": shapes.Integer(),
            "games": shapes.Integer(0, optional=True),
        }
        self.shape = shapes.ListOf(shapes.Record(entry), show=self._show)

    def read(self, text: str) -> list[dict[str, Any]]:
        entries = []
        for entry in re.findall(self._ENTRY, text.rstrip(" ")):
            name, *numbers = entry.lstrip(" ").split(";")
            kind = "player" if name[0] == "p" else "team"
            counts = dict(zip(("score", "games"), map(int, numbers), strict=False))
            entries.append({"kind": kind, "name": name[1:], **counts})
        return entries

    def write(self, value: Any) -> str:
        return " ".join(
            str(entry.get("kind", ""))[:1]
            + ";".join(str(entry[key]) for key in ("name", "score", "games") if key in entry)
            for entry in value
        )

    def _show(self, entries: list[dict[str, Any]]) -> str:
        return f"[{', '.join('{kind} {name!r} {score}'.format_map(each) for each in entries)}]"
