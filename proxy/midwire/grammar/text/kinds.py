"""The ready-made kinds of word."""

from collections.abc import Mapping
from typing import Any

from ...fields import shapes
from .word import Word


class Decimal(Word):
    """An integer. One outside the range decodes, with a note."""

    pattern = "-?[0-9]{1,100}"
    expected = "an integer"
    to_value = int

    def __init__(self, minimum: int | None = None, maximum: int | None = None) -> None:
        super().__init__()
        self.shape = shapes.Integer(minimum, maximum)


class Hexadecimal(Word):
    """An integer in exactly `digits` hex digits."""

    def __init__(self, digits: int) -> None:
        super().__init__()
        self._digits = digits
        self.pattern = f"[0-9A-Fa-f]{{{digits}}}"
        self.expected = f"{digits} hex digits"
        self.shape = shapes.Integer(0, 16**digits - 1, show=lambda n: f"0x{self.to_text(n)}")

    def to_value(self, text: str) -> int:
        return int(text, 16)

    def to_text(self, value: Any) -> str:
        return f"{value:0{self._digits}X}"


class Bit(Word):
    """0 or 1, as a boolean. Any other number stays a number, with a note."""

    pattern = Decimal.pattern
    expected = "0 or 1"
    shape = shapes.Boolean()

    def to_value(self, text: str) -> bool | int:
        return text == "1" if text in ("0", "1") else int(text)

    def to_text(self, value: Any) -> str:
        return str(int(value))


class Name(Word):
    """Text without spaces."""

    shape = shapes.Text(shortest=1, forbidden=" \r\n")


class Rest(Word):
    """All the text that is left. If there is none, the space before it may be missing."""

    pattern = "(?s:.*)"
    lead = r"(?: |\Z)"
    expected = "text"
    shape: shapes.Shape = shapes.Text()
    is_open_ended = True


class Names(Rest):
    """All the words that are left, as a list."""

    shape = shapes.ListOf(Name.shape)

    def to_value(self, text: str) -> list[str]:
        return [name for name in text.split(" ") if name]

    def to_text(self, value: Any) -> str:
        return " ".join(map(str, value))


class Quoted(Word):
    """Text in double quotes. Nothing is unescaped, and quotes inside it stay."""

    # A quote before a space closes the text, unless it closes an inner pair. Nothing is tried
    # twice, or a line of several such words would take cubic time.
    pattern = r'"(?:[^"]++|(?<=[ \\])"(?![ \r\n]|\Z)[^"]*+"|"(?![ \r\n]|\Z))*+"'
    expected = "text in double quotes"
    shape = shapes.Text(forbidden='"')

    def to_value(self, text: str) -> str:
        return text[1:-1]

    def to_text(self, value: Any) -> str:
        return f'"{value}"'


class Code(Word):
    """A code that has a name, as in `Code({"n": "nuke"})`. Another stays as it is, with a note."""

    has_verbatim_text = False

    def __init__(self, names: Mapping[str, str]) -> None:
        super().__init__()
        self._names = names
        self._codes = {name: code for code, name in names.items()}
        self.shape = shapes.Choice(list(self._codes), show=str)

    def to_value(self, text: str) -> str:
        return self._names.get(text, text)

    def to_text(self, value: Any) -> str:
        return self._codes.get(str(value), str(value))
