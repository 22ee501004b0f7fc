"""A TetriNET message: a command word, words after spaces, and a terminator."""

import dataclasses
import re
from functools import cached_property
from typing import Any

from midwire import DecodeError, EncodeError, Fields, differences, format_path, shapes, suggest
from midwire.grammar import Grammar, Span

from .words import ENCODING, Word

END = "\xff"


class Line(Grammar):
    """`Line("lvl", "player" / Decimal(1, 6) * "whose level", ...)`.

    `spellings` are other command words that mean the same. An edit rewrites only the words whose
    values changed, so the spelling, the spacing and leading zeros all stay.
    """

    has_verbatim_text = True

    def __init__(
        self, command: str, *words: Any, spellings: tuple[str, ...] = (), end: str = END
    ) -> None:
        super().__init__()
        self.commands = (command, *spellings)
        self._end = end
        self._words: dict[str, Word] = {}
        fields = {}
        for declared in words:
            word = declared
            while not isinstance(word, Word):
                word = word.subcon
            self._words[declared.name] = word
            fields[declared.name] = dataclasses.replace(word.shape, doc=declared.docs)
        self.shape = shapes.Record(fields)
        self._readers = [
            (group, name, word.read) for group, (name, word) in enumerate(self._words.items(), 1)
        ]

    def decode(self, data: bytes) -> Fields:
        text = data.decode(ENCODING)
        match = self._whole.fullmatch(text)
        if match is None:
            raise self._diagnose(text)[0]
        fields = {}
        for group, name, read in self._readers:
            if (token := match[group]) is not None:
                fields[name] = read(token)
        return fields

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        match = self._whole.fullmatch(original.decode(ENCODING)) if original else None
        text = match.string[: self._start(match)] if match else self.commands[0]
        position = len(text)
        for group, name, read in self._readers:
            lead, token = " " * bool(text), None
            if match and (token := match[group]) is not None:
                lead, position = match.string[position : match.start(group)], match.end(group)
            if name in fields:
                if token is None or differences(read(token), fields[name]):
                    lead = " " if token == "" and not lead and text else lead
                    token = self._write(name, fields[name], force)
                text += lead + token
            elif not (force or self._words[name].shape.optional):
                raise EncodeError(f"{name} is missing")
        for name in fields.keys() - self._words.keys():
            if not force:
                raise EncodeError(f"there is no field {name!r}; {suggest(name, self._words)}")
        text += "".join([f" {value}" for name, value in fields.items() if name not in self._words])
        text += match.string[position:] if match else self._end
        return text.encode(ENCODING, "backslashreplace")

    def spans(self, data: bytes) -> list[Span]:
        text = data.decode(ENCODING)
        match = self._whole.fullmatch(text) or self._diagnose(text)[1]
        found = zip(self._words, match.regs[1:], strict=False) if match else ()
        return [Span((name,), start, end) for name, (start, end) in found if start >= 0]

    def _start(self, match: re.Match[str]) -> int:
        """Where the command word ends."""
        return max(
            len(each) for each in self.commands if match.string.lower().startswith(each.lower())
        )

    def _write(self, name: str, value: Any, force: bool) -> str:
        word = self._words[name]
        try:
            token = word.write(value) if word.shape.admits(value) else None
        except (TypeError, ValueError, AttributeError, OverflowError):
            token = None
        if force and (token is not None or not word.shape.admits(value)):
            return str(value) if token is None else token
        # A value out of range is the sender's affair, but it has to read back as itself.
        if token is not None and max(token, default="") < END:
            readable = re.fullmatch(word.pattern, token) and self._end not in token
            if readable and word.read(token) == value:
                return token
        problems = word.shape.problems(value, (name,))
        path, reason = next(problems, ((name,), f"should be {word.expected}"))
        raise EncodeError(f"{format_path(path)} {reason}")

    @cached_property
    def _pieces(self) -> list[str]:
        pieces = [f"(?i:{'|'.join(map(re.escape, self.commands))})"]
        until = None if self._end == END else r"(?![^ \r\n])"
        for word in self._words.values():
            lead = word.lead if self.commands[0] or len(pieces) > 1 else ""
            piece = f"{lead}({word.pattern}){until or word.until}"
            pieces.append(f"(?:{piece})?" if word.shape.optional else piece)
        return pieces

    @cached_property
    def _whole(self) -> re.Pattern[str]:
        ending = END if self._end == END else r"(?:\r?\n|\xff)"
        return re.compile("".join(self._pieces) + f" ?{ending}")

    def _diagnose(self, text: str) -> tuple[DecodeError, re.Match[str] | None]:
        """Match one word more at a time, to find the first that does not fit."""
        match = re.match(self._pieces[0], text)
        if match is None:
            return DecodeError(f"expected {self.commands[0]!r}", "command"), None
        for count, (name, word) in enumerate(self._words.items(), 2):
            longer = re.match("".join(self._pieces[:count]), text)
            if longer is None or (
                longer.end() == match.end() and text[match.end() : -1].strip(" ")
            ):
                offset = match.end() + text.startswith(" ", match.end())
                missing = text[offset:] in (self._end, "")
                reason = (
                    f"missing, expected {word.expected}" if missing else f"expected {word.expected}"
                )
                return DecodeError(reason, name, offset), match
            match = longer
        return DecodeError("expected the end of the message", "end", match.end()), match
