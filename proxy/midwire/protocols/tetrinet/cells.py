"""The payload of `f`: a whole field, the cells that changed, or nothing.

full           264 letters of LETTERS, row by row from the top left
differential   groups of: 0x21 + a letter's index, then pairs of 0x33 + x and 0x33 + y
"""

from typing import Any

from midwire import shapes

from .frequencies import SPECIALS
from .words import Rest

WIDTH, HEIGHT = 12, 22
LETTERS = "012345acnrsbgqo"
CELL_NAMES = ("empty", "blue", "yellow", "green", "purple", "red", *SPECIALS)

_ORIGIN = 0x33
_BY_MARKER = {chr(0x21 + index): name for index, name in enumerate(CELL_NAMES)}
_MARKERS = {name: marker for marker, name in _BY_MARKER.items()}


class Cells(Rest):
    """Reads as 22 rows of letters, or as a list of `{x, y, block}`."""

    pattern = rf"(?:[!-/](?:[0-\xfe]{{2}})*+)++|[{LETTERS}]{{{WIDTH * HEIGHT}}}|"
    expected = f"{WIDTH * HEIGHT} cells, or groups of a marker and pairs of coordinates"
    until = r"(?=\xff)"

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

    def read(self, text: str) -> list[Any]:
        if text >= "0":
            return [text[start : start + WIDTH] for start in range(0, WIDTH * HEIGHT, WIDTH)]
        cells, block, letters = [], "", iter(text)
        for letter in letters:
            if letter < "0":
                block = _BY_MARKER[letter]
            else:
                x, y = ord(letter) - _ORIGIN, ord(next(letters)) - _ORIGIN
                cells.append({"x": x, "y": y, "block": block})
        return cells

    def write(self, value: Any) -> str:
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
        filled = sum(WIDTH - row.count("0") for row in cells)
        return f"[whole field, {filled} filled]"
    text, block = "", None
    for cell in cells:
        if cell["block"] is not block:
            block = cell["block"]
            text += f" {block}:"
        text += f" {cell['x']},{cell['y']}"
    return f"[{text[1:]}]"
