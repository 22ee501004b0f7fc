"""A line of words with single spaces between them.

The patterns of all its words are joined into one regular expression, so a line is read in one
match. Only a line that does not match is gone through word by word, to find the one at fault.
An edit rewrites the words whose values changed, so letter case, spacing and leading zeros stay.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ...errors import DecodeError, EncodeError, suggest
from ...fields import shapes
from ...fields.paths import Fields, same
from ..base import Span
from ..format import Format
from ..terminator import Terminator
from .members import Keyword, LineField, line_fields
from .word import KEEP_BYTES, as_bytes, as_text, refusal


class Words(Format):
    """`Words("MOVE", "x" / Decimal(0, 63), "note" / Optional(Rest()))`.

    Plain text is a keyword, and a tuple is a keyword with several spellings. With `end`, which may
    be a tuple too, the line includes its terminator; without, it takes all the bytes that it gets.
    """

    def __init__(
        self, *words: Any, end: bytes | Sequence[bytes] = (), encoding: str = "utf-8"
    ) -> None:
        super().__init__()
        self.endings = (end,) if isinstance(end, bytes | str) else tuple(end)
        self._terminator = Terminator(self.endings) if self.endings else None
        self._encoding = encoding
        forbidden = b"".join(self.endings).decode(encoding, "ignore")
        self._fields = line_fields(words, encoding, forbidden)
        self._named = {each.name: each for each in self._fields if each.name}
        self._readers = [
            (group, each.name, each.word.to_value)
            for group, each in enumerate(self._fields, 1)
            if each.name
        ]
        self.shape = shapes.Record({name: each.shape for name, each in self._named.items()})
        self.is_text = encoding == "utf-8"
        self.is_open_ended = not self.endings
        self.has_verbatim_text = all(each.word.has_verbatim_text for each in self._fields)

    @property
    def commands(self) -> Sequence[bytes]:
        """The spellings of the keyword that the line begins with, if it does."""
        if self._fields and isinstance(first := self._fields[0].word, Keyword):
            return [spelling.encode(self._encoding) for spelling in first.spellings]
        return ()

    def decode(self, data: bytes) -> Fields:
        body = self._terminator.split(data)[0] if self._terminator else data
        text = body.decode(self._encoding, KEEP_BYTES)
        match = self._whole.fullmatch(text)
        if match is None:
            raise self._diagnose(text)[0]
        fields = {}
        try:
            for group, name, to_value in self._readers:
                token = match[group]
                if token is not None:
                    fields[name] = to_value(token)
        except DecodeError as error:  # from a word that holds fields of its own
            inside = f"{name}.{error.field}" if error.field else name
            start = self._offset(text, match.start(group))
            raise DecodeError(error.reason, inside, start + error.offset) from None
        return fields

    def read(self, data: bytes | bytearray, start: int, end: int, more: bool) -> tuple[Any, int]:
        if self._terminator:
            end = self._terminator.end_of(data, start, end)
        return super().read(data, start, end, more)

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        try:
            was = {} if original is None else self.decode(original)
        except DecodeError:
            was, original = {}, None
        return self._write(fields, was, original, force)

    def edit(self, fields: Fields, was: Fields, original: bytes, force: bool = False) -> bytes:
        return self._write(fields, was, original, force)

    def spans(self, data: bytes) -> list[Span]:
        text = self._text_and_ending(data)[0]
        match = self._whole.fullmatch(text) or self._diagnose(text)[1]
        found = []
        for field, (start, end) in zip(self._fields, match.regs[1:], strict=False):
            if field.name and start >= 0:
                at = self._offset(text, start)
                found.append(Span((field.name,), at, self._offset(text, end)))
                for path, inner_start, inner_end in field.word.inner_spans(text[start:end]):
                    found.append(Span((field.name, *path), at + inner_start, at + inner_end))
        return found

    def _write(self, fields: Fields, was: Fields, original: bytes | None, force: bool) -> bytes:
        if not isinstance(fields, dict):
            raise EncodeError("it should be a record")
        extra = [name for name in fields if name not in self._named]
        if extra and not force:
            raise EncodeError(
                f"there is no field {extra[0]!r}; {suggest(str(extra[0]), self._named)}"
            )
        old_text, ending = self._text_and_ending(original or b"")
        match = None if original is None else self._whole.fullmatch(old_text)
        text, copied = "", 0
        for group, field in enumerate(self._fields, 1):
            old, gap = match and match[group], " "
            if match and old is not None:
                if match.start(group) > 0:
                    gap = old_text[copied : match.start(group)]
                copied = match.end(group)
            token = self._token(field, fields, was, old, force)
            if token and old == "":  # an empty last word may have had no space before it
                gap = gap or " "
            if token is not None:
                text += gap + token if text else token
        text += "".join(f" {as_text(fields[name])}" for name in extra)
        text += old_text[copied:] if match else ""
        data = as_bytes(text, self._encoding, force) + ending
        if not force and fields.keys() != was.keys():
            self._check_places(data, fields)
        return data

    def _token(
        self, field: LineField, fields: Fields, was: Fields, old: str | None, force: bool
    ) -> str | None:
        """The text of one word, or None to leave it out."""
        name, word, shape = field
        if isinstance(word, Keyword):
            return word.spellings[0] if old is None else old
        assert name
        if name not in fields:
            if force or shape.optional:
                return None
            raise EncodeError(f"{name} is missing")
        value = fields[name]
        if old is not None and same(was[name], value):
            return old
        token = word.spell(value, old, force)
        if token is None or not (force or self._fits_in_line(token)):
            raise refusal(word, shape, value, name)
        return token

    def _fits_in_line(self, token: str) -> bool:
        try:
            data = token.encode(self._encoding, KEEP_BYTES)
        except UnicodeEncodeError:
            return False
        return not (self._terminator and self._terminator.is_in(data))

    def _check_places(self, data: bytes, fields: Fields) -> None:
        """Words go by position, so adding one or leaving one out may shift the others."""
        try:
            is_shifted = self.decode(data).keys() != fields.keys()
        except DecodeError:
            is_shifted = True
        if is_shifted:
            raise EncodeError("with just these fields, the words would be read in other places")

    def _text_and_ending(self, data: bytes) -> tuple[str, bytes]:
        ending = self.endings[0] if self.endings else b""
        if self._terminator and data.endswith(self.endings):
            ending = max(filter(data.endswith, self.endings), key=len)
        return data.removesuffix(ending).decode(self._encoding, KEEP_BYTES), ending

    def _offset(self, text: str, position: int) -> int:
        return len(text[:position].encode(self._encoding, KEEP_BYTES))

    @cached_property
    def _pieces(self) -> list[str]:
        """For each word, the pattern of it and of the space before it."""
        pieces, may_be_first = [], True
        for _, word, shape in self._fields:
            lead = " " if shape.optional else word.lead
            if may_be_first:
                lead = rf"(?:\A|(?!\A){lead})"
            piece = f"{lead}({word.pattern}){word.until}"
            pieces.append(f"(?:{piece})?" if shape.optional else piece)
            may_be_first = may_be_first and shape.optional
        return pieces

    @cached_property
    def _whole(self) -> re.Pattern[str]:
        return re.compile("".join(self._pieces) + " ?")

    def _diagnose(self, text: str) -> tuple[DecodeError, re.Match[str]]:
        """The first word that does not fit, and the match of those before it."""
        match = re.match("", text)
        assert match
        for count, (name, word, _) in enumerate(self._fields, 1):
            longer = re.match("".join(self._pieces[:count]), text)
            rest = text[match.end() :]
            is_skipped = longer is not None and longer[count] is None and rest.strip(" ")
            if longer is None or (is_skipped and count == len(self._fields)):
                start = match.end() + rest.startswith(" ")
                reason = f"expected {word.expected}"
                if start == len(text):
                    reason = f"missing, {reason}"
                return DecodeError(reason, name or "command", self._offset(text, start)), match
            match = longer
        end = self._offset(text, match.end())
        return DecodeError("expected the end of the message", "end", end), match
