"""Two kinds of word that only TetriNET has."""

import re
from typing import Any

from midwire import shapes
from midwire.grammar.text import Rest

_ENTRY = r" *+[pt][^;]*+;-?[0-9]{1,100}(?:;[0-9]{1,100})?(?![^ ])"


class Version(Rest):
    """A server's answer to `version`, which is any line that is no other answer."""

    pattern = r'(?!")(?s:.*)'
    shape = shapes.Text(forbidden='"')


def _show(entries: list[dict[str, Any]]) -> str:
    return f"[{', '.join('{kind} {name!r} {score}'.format_map(each) for each in entries)}]"


class Scores(Rest):
    """A winlist's entries, such as `tred;2`. Names may hold spaces, and `;games` may follow."""

    pattern = f"(?:{_ENTRY})*+ *+"
    until = r"\Z"
    expected = "entries such as 'palice;3'"
    shape = shapes.ListOf(
        shapes.Record(
            {
                "kind": shapes.Choice(("player", "team")),
                "name": shapes.Text(forbidden=";"),
                "score": shapes.Integer(),
                "games": shapes.Integer(0, optional=True),
            }
        ),
        show=_show,
    )

    def to_value(self, text: str) -> list[dict[str, Any]]:
        entries = []
        for entry in re.findall(_ENTRY, text.rstrip(" ")):
            name, *numbers = entry.lstrip(" ").split(";")
            kind = "player" if name[0] == "p" else "team"
            counts = dict(zip(("score", "games"), map(int, numbers), strict=False))
            entries.append({"kind": kind, "name": name[1:], **counts})
        return entries

    def to_text(self, value: Any) -> str:
        return " ".join(
            str(entry.get("kind", ""))[:1]
            + ";".join(str(entry[key]) for key in ("name", "score", "games") if key in entry)
            for entry in value
        )
