"""The words and numbers that a campaign tries, and where it gets them."""

import codecs
import contextlib
import random
import re
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from pathlib import Path

from ...errors import UsageError, explain
from ...options import FileName
from ...system.program_files import elf_sections

_LONGEST_WORD = 128
_MOST_WORDS = 8192
"""From each source but the user's."""
_MOST_NUMBERS = 1024
_LARGEST_PROGRAM = 64 << 20
_AFL_ENTRY = re.compile(rb'(?:\w+(?:@\d+)?\s*=\s*)?"(.*)"')
_AFL_ESCAPE = re.compile(rb'\\(?:x([0-9a-fA-F]{2})|([\\"]))')
_WORD = re.compile(rb"[A-Za-z][\w.-]{1,31}")
_C_STRING = re.compile(rb"[\t\n\r -~]{2,}(?=\0)")
_UPPER_CASE_TAIL = re.compile(rb"(?<![A-Za-z])[A-Z]{3,16}$")
_QUOTED = re.compile(rb""""([^"\n]{1,200})"|'([^'\n]{1,200})'""")
_LITERAL = re.compile(rb"\b(?:0[xX][0-9a-fA-F]{1,16}|[1-9][0-9_]{1,19})\b")
_X86_COMPARE = re.compile(
    rb"""(?: \x3d | \x81 (?: [\xf8-\xff] | [\x78-\x7f]. | \x7c\x24. ) )  # cmp, then je or sete
            (?= (.{4}) (?: [\x74\x75] | \x0f[\x84\x85\x94\x95] ) )
        | [\xb8-\xbf] (?= (.{4}) [\x40-\x4d]? [\x31\x33\x39\x3b] )  # mov, then cmp or xor
        | [\x48\x49][\xb8-\xbf] (?= (.{8}) [\x48-\x4d] [\x31\x33\x39\x3b] )""",
    re.DOTALL | re.VERBOSE,
)
"""A constant that is tested for equality. A compiler makes these of short strings too."""
_NEXT_COMPARE = 32
"""Within this many bytes, it may be of the rest of the same string."""
_OF_THE_TOOLCHAIN = re.compile(rb"AFL|afl[-_+]|LLVM|[Ss]anitizer|^_|^DEBUG: ")


class WordSource(IntEnum):
    """The likelier to matter first."""

    USER = 0
    CONVERSATION = 1
    """The recordings and the grammar."""
    PROGRAM = 2
    """A whole string of the target, or an operand: what it compares its input with."""
    ANSWER = 3
    PROSE = 4
    """A part of one of the target's strings."""


class Dictionary:
    """A word that `is_secret` is left out: anywhere but in its own field, nothing would hide it."""

    def __init__(self, is_secret: Callable[[bytes], bool] = lambda word: False) -> None:
        self.numbers: list[int] = []
        self.is_secret = is_secret
        self._words: dict[WordSource, list[bytes]] = {source: [] for source in WordSource}
        self._met: dict[bytes | int, WordSource] = {}

    def __len__(self) -> int:
        return len(self._met)

    def add(self, token: bytes | int, source: WordSource) -> None:
        if token in self._met and (isinstance(token, int) or self._met[token] <= source):
            return
        if isinstance(token, int):
            if len(self.numbers) < _MOST_NUMBERS and not self.is_secret(b"%d" % token):
                self._met[token] = source
                self.numbers.append(token)
            return
        words = self._words[source]
        fits = len(token) <= _LONGEST_WORD and len(words) < _MOST_WORDS
        if token and (fits or source is WordSource.USER) and not self.is_secret(token):
            self._met[token] = source
            words.append(token)

    def add_words_of(self, text: bytes, source: WordSource) -> None:
        for word in _WORD.findall(text):
            self.add(word.rstrip(b".-"), source)

    def add_string(self, string: bytes) -> None:
        """One that the target holds."""
        if len(string.split()) <= 2 and len(string) <= 32 and b"%s" not in string:
            self.add(string.strip(), WordSource.PROGRAM)
        self.add_words_of(string, WordSource.PROSE)
        if string.isalpha() and string.isupper():  # a linker keeps LOCK as the end of UNLOCK
            for start in range(1, min(len(string) - 2, 5)):
                self.add(string[start:], WordSource.PROSE)

    def add_program(self, path: Path) -> None:
        """The strings and constants of an executable or a script."""
        with contextlib.suppress(OSError), path.open("rb") as file:
            content = file.read(_LARGEST_PROGRAM)
            if b"\0" in content:
                self._add_executable(content)
            else:
                self._add_script(content)

    def words(self, worst: WordSource = WordSource.PROSE) -> list[bytes]:
        sources = (source for source in WordSource if source <= worst)
        return list(dict.fromkeys(word for source in sources for word in self._words[source]))

    def pick(self, rng: random.Random) -> bytes:
        """The source is drawn first, so that a user's ten words count beside a program's 5,000."""
        sources = [words for words in self._words.values() if words]
        return rng.choice(rng.choice(sources)) if sources else b"a"

    def _add_executable(self, content: bytes) -> None:
        sections = elf_sections(content)
        strings, code = sections.get(b".rodata", content), sections.get(b".text", b"")
        # AddressSanitizer's runtime is linked first, and has many times a small server's words.
        start = strings.rfind(b"compiler-rt/lib/") + 1 if b"AddressSanitizer" in strings else 0
        for string in _C_STRING.findall(strings, start):
            if not _OF_THE_TOOLCHAIN.search(string):
                self.add_string(string)
            if tail := _UPPER_CASE_TAIL.search(string):  # a linker may have made it serve twice
                self.add(tail[0], WordSource.PROGRAM)
        self.add_words_of(strings[:start], WordSource.PROSE)
        constants = list(_compared_in(code))
        for constant in reversed(constants) if start else constants:
            self.add(constant, WordSource.PROGRAM)

    def _add_script(self, content: bytes) -> None:
        for double, single in _QUOTED.findall(content):
            self.add_string(double or single)
        self.add_words_of(re.sub(rb"[._]", b" ", content), WordSource.PROSE)  # as in do_HELP
        for literal in _LITERAL.findall(content):
            with contextlib.suppress(ValueError):
                self.add(int(literal, 0), WordSource.PROGRAM)


def _compared_in(code: bytes) -> Iterator[int | bytes]:
    before, place = b"", 0
    for found in _X86_COMPARE.finditer(code):
        operand = b"".join(found.groups(b""))
        yield int.from_bytes(operand, "little")
        if re.fullmatch(rb"[ -~]{3,}", text := operand.rstrip(b"\0")):
            yield text
            if found.start() - place < _NEXT_COMPARE:
                yield _joined(before, text)
            before, place = text, found.start()


def _joined(start: bytes, end: bytes) -> bytes:
    """Seven letters are compared as the first four and the last four."""
    overlap = max(size for size in range(len(end)) if start.endswith(end[:size]))
    return start + end[overlap:]


def read_words(paths: Iterable[FileName]) -> list[bytes]:
    """From files in AFL's dictionary format, or with one word a line. Raises UsageError."""
    words = []
    for path in paths:
        try:
            content = Path(path).read_bytes()
            if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                content = content.decode("utf-16", "replace").encode()
        except OSError as error:
            raise UsageError(f"--dict: cannot read {path}: {explain(error)}") from None
        lines = [line.strip() for line in content.removeprefix(codecs.BOM_UTF8).splitlines()]
        found = [_word_of(line) for line in lines if line and not line.startswith(b"#")]
        if not any(found):
            raise UsageError(f'--dict: {path} has no words; write one a line, or as name="word"')
        words += found
    return words


def _word_of(line: bytes) -> bytes:
    entry = _AFL_ENTRY.fullmatch(line)
    if not entry:
        return line
    return _AFL_ESCAPE.sub(lambda found: found[2] or bytes([int(found[1], 16)]), entry[1])
