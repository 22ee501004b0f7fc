"""The selectors that are typed into the page."""

import re

from midwire import Protocol, Selector

_ONE_SELECTOR = re.compile(r'(?:"(?:[^"\\]|\\.)*"|\[(?:"(?:[^"\\]|\\.)*"|[^\]"])*\]|[^,])+')


def parse_choice(text: str, protocol: Protocol) -> tuple[list[Selector], list[Selector]]:
    """Read `newgame, pline` or `!f`: the wanted selectors and the unwanted. Raises UsageError."""
    wanted: list[Selector] = []
    unwanted: list[Selector] = []
    for piece in filter(None, map(str.strip, _ONE_SELECTOR.findall(text))):
        chosen = unwanted if piece.startswith("!") else wanted
        chosen.append(Selector(piece.removeprefix("!"), protocol))
    if unwanted and not wanted:
        wanted.append(Selector("*", protocol))
    return wanted, unwanted
