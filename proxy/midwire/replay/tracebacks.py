"""Python's tracebacks, also where other threads wrote into them. It does no I/O.

Python writes a traceback in many small pieces, and holds no lock. Read as one, two that mix have a
stack that never was. But a head and a frame are each written whole, and each thread's come in their
order. So the tracebacks that have been seen whole before are taken out of a mixture, frame by
frame. What is left is exact if it is one traceback, or copies of one; otherwise it has no stack.
"""

import builtins
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

HEAD = re.compile(r"(?<!Group )Traceback \(most recent call last\):$")
FRAME = re.compile(r'File "(?:[^"]*/)?([^"/]+)", line (\d+),?(?: in (\S+))?')
_CHAIN = re.compile("During handling of the above|The above exception was the direct cause")
UNNAMED = "an exception"

_NAME = r"(?:[a-z_][\w<>]*\.)+[\w.<>]+|_?[A-Z][\w.<>]*[a-z][\w.<>]*"
_TITLE = re.compile(rf"({_NAME})(?:: |:?$)")
# Amid other text, only the usual endings tell a name. Source lines have such names too.
_BURIED_TITLE = re.compile(
    r"(?<!raise )(?<!except )(?<![A-Z])((?:\b[a-z_]\w*\.)*[A-Z][A-Za-z]*?(?:Error|Exception))"
    r"(?![(),'\"]| in thread| as )"
)
_MOST_TRIALS = 200
_GAP = 8
"""So many lines of other output may lie between two of a traceback."""


class Traceback(NamedTuple):
    """Or several, where they are chained or mixed."""

    frames: tuple[str, ...]
    """Outermost first."""
    titles: tuple[str, ...]
    heads: int
    chained: int


class Extent(NamedTuple):
    found: Traceback
    end: int
    is_complete: bool
    is_mixed: bool


def place_of(frame: re.Match[str]) -> str:
    return f"{frame[1]}:{frame[2]} {frame[3] or ''}"


def name_in(title: str) -> str:
    found = _TITLE.match(title) or _BURIED_TITLE.match(title)
    return found[1] if found else UNNAMED


def read(lines: Sequence[str], start: int) -> Extent:
    """From the head at `start` to where every traceback that has begun has its title."""
    reader, end = _Reader(), start + 1
    for number in range(start + 1, len(lines)):
        if number - end >= _GAP or (reader.is_complete and "(most recent call" in lines[number]):
            break
        if reader.take(lines[number]):
            end = number + 1
    found = Traceback(tuple(reader.frames), tuple(reader.titles), reader.heads, reader.chained)
    return Extent(found, end, reader.is_complete, reader.is_mixed)


class _Reader:
    def __init__(self) -> None:
        self.frames: list[str] = []
        self.titles: list[str] = []
        self.heads, self.chained = 1, 0
        self.is_mixed = False
        self._awaits_head = False
        self._margin = 0
        """A log may prefix each line."""
        self._source = ""
        """The latest frame's."""

    @property
    def is_complete(self) -> bool:
        return len(self.titles) >= self.heads and not self._awaits_head

    def take(self, line: str) -> bool:
        """Whether the line is a traceback's."""
        is_open = len(self.titles) < self.heads
        if head := HEAD.search(line):
            self.heads, self._awaits_head = self.heads + 1, False
            self.is_mixed |= self.heads - self.chained > 1
            self._take_titles(line[: head.start()])
        elif frame := FRAME.search(line):
            if not is_open:  # what looked like the title was another thread's line
                self.titles.pop()
                self.is_mixed = True
            self.frames.append(place_of(frame))
            self._margin, self._source = max(0, frame.start() - 2), ""
            self._take_titles(line[: frame.start()])
        elif _CHAIN.search(line):
            self.chained, self._awaits_head = self.chained + 1, True
            self._take_titles(line)
        elif is_open and not self.is_mixed and line[self._margin :][:1] in ("", " "):
            self._source = self._source or line
        elif self._take_titles(line):
            pass
        elif is_open and self._is_title(line[self._margin :]):
            self.titles.append(line[self._margin :])
        else:
            self.is_mixed |= is_open
            self._source = self._source or line
            return self._take_titles(line) or (is_open and line.startswith(" "))
        return True

    def _is_title(self, text: str) -> bool:
        """`Connected: bob` has the form too, but a program's own class comes only from `raise`."""
        if not (found := _TITLE.match(text)):
            return False
        if "." in found[1] or hasattr(builtins, found[1]) or _BURIED_TITLE.match(text):
            return True
        self.is_mixed |= not self._source  # nothing tells
        return not self._source or "raise " in self._source

    def _take_titles(self, text: str) -> bool:
        starts = [each.start() for each in _BURIED_TITLE.finditer(text)] if self.is_mixed else []
        self.titles += [text[start:end] for start, end in pairwise([*starts, len(text)])]
        return bool(starts)


def split(mixture: Traceback, known: Sequence[Traceback]) -> tuple[list[Traceback], Traceback]:
    """Those of `known` that account for most of `mixture`, and what they leave."""
    best: tuple[list[Traceback], Traceback] = [], mixture
    trials = [(best, [each for each in known if _without(mixture, each)])]
    for _ in range(_MOST_TRIALS):
        if not (trials and best[1].frames):
            break
        (parts, rest), candidates = trials.pop()
        best = min(best, (parts, rest), key=lambda each: len(each[1].frames))
        for place, candidate in enumerate(candidates):
            if less := _without(rest, candidate):
                trials.append((([*parts, candidate], less), candidates[: place + 1]))
    return best


def sole_stack(mixture: Traceback) -> tuple[str, ...]:
    """Innermost first. Empty unless it is one traceback, or copies of one."""
    counts = Counter(mixture.frames)
    if mixture.chained or any(count % mixture.heads for count in counts.values()):
        return ()
    stack: list[str] = []
    for frame in mixture.frames:
        if counts[frame] % mixture.heads == 0:  # the foremost copy has come to it
            stack.insert(0, frame)
        counts[frame] -= 1
    return tuple(stack)


def _without(mixture: Traceback, part: Traceback) -> Traceback | None:
    """None if `part` is not in it."""
    frames, titles = list(reversed(mixture.frames)), list(mixture.titles)
    if part.heads > mixture.heads or Counter(part.frames) - Counter(frames):
        return None
    for frame in part.frames:
        frames.remove(frame)  # the last of its kind: threads share their outer frames
    for name in map(name_in, part.titles):
        alike = [title for title in titles if name.rpartition(".")[2] in title]
        if not alike:
            return None
        titles.remove(alike[0])
    heads, chained = mixture.heads - part.heads, max(0, mixture.chained - part.chained)
    return Traceback(tuple(reversed(frames)), tuple(titles), heads, chained)
