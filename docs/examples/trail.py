"""A grammar that draws where its player has been."""

from construct import Byte, Struct

from midwire.grammar import Grid, define

Move = Struct("x" / Byte)


def follow(visited, message):
    return {*(visited or ()), message.view.get("x")}


def draw(visited, message):
    row = "".join("#" if x in visited else " " for x in range(8))
    return [Grid("visited", [row], {"#": "#22c55e"})]


protocol = define(Move, follow=follow, draw=draw)
