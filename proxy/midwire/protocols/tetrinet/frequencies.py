"""The two tables of `newgame`: 100 digits each, and each digit worth one per cent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from midwire import shapes, suggest
from midwire.grammar.text import Word

BLOCKS = ("line", "square", "left_l", "right_l", "left_z", "right_z", "half_cross")
SPECIALS = (
    "add_line",
    "clear_line",
    "nuke_field",
    "random_clear",
    "switch_fields",
    "clear_specials",
    "gravity",
    "quake",
    "block_bomb",
)
_SHARE = re.compile(r"\s*([A-Za-z_ -]+?)\s*[:=]\s*([0-9]{1,3})\s*%?\s*")


def percentages(digits: str, names: Sequence[str]) -> dict[str, int]:
    return {name: digits.count(digit) for digit, name in zip("123456789", names, strict=False)}


@dataclass(kw_only=True, eq=False, repr=False)
class _Table(shapes.Text):
    names: Sequence[str]

    def describe(self) -> str:
        return f"100 digits from 1 to {len(self.names)}"

    def read(self, text: str) -> str:
        """The digits themselves, or percentages by name: `line:50,square:50`."""
        if not re.search("[:=]", text):
            return text
        digits = ""
        for share in text.strip(", ").split(","):
            found = _SHARE.fullmatch(share)
            if not found:
                raise ValueError(f"{share.strip()!r} is not NAME:PERCENT")
            name = re.sub("[ -]", "_", found[1].lower())
            if name not in self.names:
                raise ValueError(f"there is no {found[1]!r}; {suggest(name, self.names)}")
            digits += self.alphabet[self.names.index(name)] * int(found[2])
        if len(digits) != 100:
            raise ValueError(f"the percentages add up to {len(digits)}, not 100")
        return digits


class Frequencies(Word):
    """The order of the digits is kept, since a 1.14 client indexes into them."""

    pattern = "[0-9]{100}"
    expected = "100 digits"
    # The wiki runs the two tables together, with no space between.
    lead = "(?: |(?<=[0-9]{100}))"
    until = rf"(?=(?:[0-9]{{100}})?{Word.until})"

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self._names = names
        alphabet = "123456789"[: len(names)]
        self.shape = _Table(
            names=names, alphabet=alphabet, shortest=100, longest=100, show=self._show
        )

    def _show(self, digits: str) -> str:
        shares = percentages(digits, self._names)
        parts = [f"{name}:{share}%" for name, share in shares.items() if share]
        if stray := len(digits) - sum(shares.values()):
            parts.append(f"illegal:{stray}%")
        return ",".join(parts) + ("" if len(digits) == 100 else f" ({len(digits)} digits)")
