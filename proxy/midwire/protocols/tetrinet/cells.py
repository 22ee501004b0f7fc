"""The payload of `f`: a whole field, the cells that changed, or nothing.

full           264 letters of LETTERS, row by row from the top left
differential   groups of: 0x21 + a letter's index, then pairs of 0x33 + x and 0x33 + y
"""

from typing import Any

from midwire import shapes
from midwire.grammar.text import Rest

from .frequencies import SPECIALS
from .stream import ENCODING

WIDTH, HEIGHT = 12, 22
LETTERS = "012345acnrsbgqo"
CELL_NAMES = ("empty", "blue", "yellow", "green", "purple", "red", *SPECIALS)

_MOST_LISTED = 12  # in a log line; the verbose form draws them all
_ORIGIN = 0x33
_FIRST_MARKER = 0x21
_MARKERS = {name: chr(marker) for marker, name in enumerate(CELL_NAMES, _FIRST_MARKER)}
# Every coordinate that a byte can hold, spelled once. The few negative ones index from the end.
_COORDINATES = [*range(0xFF - _ORIGIN), *range(0x30 - _ORIGIN, 0)]
_COLUMNS = [f" {x}," for x in _COORDINATES]
_ROWS = [str(y) for y in _COORDINATES]


class Cells(Rest):
    """Reads as 22 rows of letters, or as a list of `{x, y, block}`."""

    pattern = rf"(?:[!-/](?:[0-\xfe][0-\xfe])*+)++|[{LETTERS}]{{{WIDTH * HEIGHT}}}|"
    expected = f"{WIDTH * HEIGHT} cells, or groups of a marker and pairs of coordinates"
    until = r"\Z"

    def __init__(self) -> None:
        super().__init__()
        cell = {
            "x": shapes.Integer(0, WIDTH - 1, doc="column, from the left"),
            "y": shapes.Integer(0, HEIGHT - 1, doc="row, from the top"),
            "block": shapes.Choice(CELL_NAMES, show=str),
        }
        row = shapes.Text(alphabet=LETTERS, shortest=WIDTH, longest=WIDTH)
        changed = shapes.ListOf(shapes.Record(cell), show=_show)
        whole = shapes.ListOf(row, shortest=HEIGHT, longest=HEIGHT, show=_show)
        self.shape = shapes.Either((changed, whole), show=_show)

    def to_value(self, text: str) -> list[Any]:
        if text >= "0":
            return [text[start : start + WIDTH] for start in range(0, WIDTH * HEIGHT, WIDTH)]
        cells, block, codes = [], "", iter(text.encode(ENCODING))
        for code in codes:
            if code < 0x30:
                block = CELL_NAMES[code - _FIRST_MARKER]
            else:
                cells.append({"x": code - _ORIGIN, "y": next(codes) - _ORIGIN, "block": block})
        return cells

    def to_text(self, value: Any) -> str:
        pieces, block = [], None
        for cell in value:
            if isinstance(cell, str):
                pieces.append(cell)
                continue
            if cell.get("block") != block:
                block = cell.get("block")
                pieces.append(_MARKERS.get(block, block or ""))
            pieces += [chr(_ORIGIN + cell[axis]) for axis in "xy" if axis in cell]
        return "".join(pieces)


def _show(cells: list[Any]) -> str:
    if cells and isinstance(cells[0], str):
        return f"[whole field, {WIDTH * HEIGHT - ''.join(cells).count('0')} filled]"
    if len(cells) > _MOST_LISTED:
        return f"[{len(cells)} changed]"
    text, block = "", None
    for cell in cells:
        if cell["block"] is not block:
            block = cell["block"]
            text += f" {block}:"
        text += _COLUMNS[cell["x"]] + _ROWS[cell["y"]]
    return f"[{text[1:]}]"
