"""Markdown tables of figures, each ratio beside its goal."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

MISSED = "**missed**"


@dataclass(frozen=True)
class Goal:
    words: str
    low: float = -math.inf
    high: float = math.inf

    def judge(self, values: list[float], unit: str) -> str:
        verdict = "met" if self.low <= min(values) and max(values) <= self.high else MISSED
        return f"{self.words}{unit}: {verdict}"


def at_least(bound: float) -> Goal:
    return Goal(f"≥ {bound:,g}", low=bound)


def at_most(bound: float) -> Goal:
    return Goal(f"≤ {bound:,g}", high=bound)


def _number(value: float) -> str:
    size = abs(value)
    whole = size >= 100 or isinstance(value, int)
    return f"{value:,.{0 if whole else 1 if size >= 10 else 2}f}"


@dataclass
class Table:
    title: str
    columns: Sequence[str]
    rows: list[list[str]] = field(default_factory=list)

    def add(
        self,
        label: str,
        unit: str,
        values: Mapping[str, float],
        ratio: tuple[str, str] | None = None,
        goal: Goal | None = None,
    ) -> None:
        """Add a row of `values` by column.

        `ratio` names the column to divide and the one to divide it by. The goal is for that
        ratio or, with none, for every value.
        """
        unit = unit and f" {unit}"
        cells = [_number(values[name]) + unit if name in values else "" for name in self.columns]
        if ratio:
            judged, unit = [values[ratio[0]] / values[ratio[1]]], "x"
        else:
            judged = list(values.values())
        shown = _number(judged[0]) + unit if ratio else ""
        self.rows.append([label, *cells, shown, goal.judge(judged, unit) if goal else ""])

    def __str__(self) -> str:
        columns = zip(["", *self.columns, "ratio", "goal"], *self.rows, strict=True)
        padded = []
        for index, (head, *cells) in enumerate(columns):
            if any(cells):
                width = max(map(len, [head, *cells, "---"]))
                is_text = index == 0 or head == "goal"
                align, rule = (str.ljust, "-") if is_text else (str.rjust, ":")
                column = [head, rule.rjust(width, "-"), *cells]
                padded.append([align(cell, width) for cell in column])
        lines = [f"| {' | '.join(row)} |" for row in zip(*padded, strict=True)]
        return "\n".join([f"### {self.title}", "", *lines])
