"""The players' boards as one connection has seen them, and the tables of `newgame`, as pictures."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from midwire import Message
from midwire.grammar import Bars, Grid, Picture

from .cells import CELL_NAMES, HEIGHT, LETTERS, WIDTH
from .frequencies import BLOCKS, SPECIALS, percentages

_COLOURS = {"1": "#3b82f6", "2": "#eab308", "3": "#22c55e", "4": "#a855f7", "5": "#ef4444"}
_COLOURS |= dict.fromkeys(LETTERS[6:], "#cbd5e1")
_SLOTS = range(1, 7)


class Board(NamedTuple):
    nickname: str = ""
    cells: str = "0" * (WIDTH * HEIGHT)


Boards = Mapping[int, Board]
_FOLLOWED = frozenset({"f", "login", "playernum", "playerjoin", "playerleave", "newgame"})
_UNSEATED = 0
"""Holds the connection's own nickname until the server gives it a slot."""


def follow(boards: Boards | None, message: Message) -> Boards | None:
    if message.name not in _FOLLOWED or message.dropped or message.error:
        return boards
    boards, fields = boards or {}, message.view
    if message.name == "newgame":
        return {slot: Board(board.nickname) for slot, board in boards.items()}
    if message.name == "login":
        return {_UNSEATED: Board(fields["nickname"])}
    slot = fields["player"]
    if slot not in _SLOTS:
        return boards
    if message.name == "playerleave":
        return {other: board for other, board in boards.items() if other != slot}
    if message.name == "f":
        board = boards.get(slot, Board())
        return {**boards, slot: board._replace(cells=_painted(board.cells, fields["cells"]))}
    nickname = fields.get("nickname", boards.get(_UNSEATED, Board()).nickname)
    return {**boards, slot: Board(nickname)}


def _painted(cells: str, update: list[Any]) -> str:
    if update and isinstance(update[0], str):
        return "".join(update)
    painted = list(cells)
    for cell in update:
        if 0 <= cell["x"] < WIDTH and 0 <= cell["y"] < HEIGHT:
            painted[cell["y"] * WIDTH + cell["x"]] = LETTERS[CELL_NAMES.index(cell["block"])]
    return "".join(painted)


def draw(boards: Boards | None, message: Message) -> Sequence[Picture]:
    boards, fields = boards or {}, message.view
    if message.name == "newgame" and fields:
        return [
            Bars(name, percentages(fields[name], names), "%")
            for name, names in (("block_frequencies", BLOCKS), ("special_frequencies", SPECIALS))
        ]
    updated = fields.get("player") if message.name == "f" else None
    return [
        Grid(
            f"{slot} {boards[slot].nickname}".strip(),
            [
                boards[slot].cells[start : start + WIDTH].replace("0", " ")
                for start in range(0, WIDTH * HEIGHT, WIDTH)
            ],
            _COLOURS,
            labelled=LETTERS[6:],
            changed=slot == updated,
        )
        for slot in _SLOTS
        if slot in boards
    ]
