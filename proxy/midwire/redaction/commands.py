"""Login commands that people type: `/op` in chat, and any of them with one slip of the fingers.

A mistyped command still carries the real password. So that ordinary text stays, it must be no word
or command in its own right, and have nothing but a password behind it.
"""

import re
from collections.abc import Iterator

from .notations import Labelled, Value, redis_values

_REAL_WORDS = (
    "auto|ruth|authz|authn|[blms]?ass|pa[dlntwy]s|pas[tv]s?|p[iu]ss|passe|passwords"
    "|admins|admit|operators"
)


def _slips(word: str) -> str:
    """A pattern for `word` with a letter wrong, missing or added, or with two swapped."""
    forms = [f"{word}[a-z]"]
    for place in range(len(word)):
        before, letter, after = word[:place], word[place], word[place + 1 :]
        forms.append(f"{before}(?:[a-z]{letter}|[a-z]?){after}")
        if after:
            forms.append(before + after[0] + letter + after[1:])
    return "|".join(forms)


def _typos(word: str) -> str:
    return rf"(?!(?:{word}|{_REAL_WORDS})\b)(?:{_slips(word)})"


def _pattern(text: str) -> re.Pattern[bytes]:
    return re.compile(text.encode(), re.IGNORECASE | re.MULTILINE)


# Most words of two letters are some game's command, so only the keys beside `o` and `p` count.
_OP_TYPOS = r"po|[/ ]op|[oi0]op|op[po\[0]|o[i0]p|[ipkl09]p|o[ol\[0-]"
_CHAT_TYPOS = f"{_OP_TYPOS}|{_typos('admin')}|{_typos('operator')}"
_AUTH_TYPOS, _PASS_TYPOS = _typos("auth"), f"{_typos('pass')}|{_typos('password')}"

# Each starts with a plain character, which a search can skip to. Its last group is the secret.
_GAP = r"[\x01-\x08\x0b-\x1f]*+[ \t]++(?!HTTP/)"
_IN_CHAT = _pattern(
    rf"/(?<![a-z0-9/.:-]/)(?:(?:op|(?<![a-z] /)admin|operator){_GAP}"
    r'((?:[^\r\n\0\xff"]|"(?![,\]}]))*+)'
    rf'|(?:{_CHAT_TYPOS}){_GAP}(?!\d+\.\d+\.)([^\0- \xff"]{{4,}}+)(?= *+(?![^\0-\x1f\xff"])))'
)
_ON_A_LINE = _pattern(
    r"\n(?=[a-z]{3,9}+(?: ++\S++){0,2} *+\r?$)"  # which rules out most lines at little cost
    rf"(?:(?:{_AUTH_TYPOS})(?=\r$)|(?:(?:{_AUTH_TYPOS})(?: ++\S++)?|{_PASS_TYPOS})"
    r" ++([^\0- ]{4,}+) *+\r?$)"
)
_CHAT_SIGN = _pattern(rf"/(?:op|admin|operator|{_CHAT_TYPOS})(?![a-z])")
_LETTERS = _pattern(rf"/.?[opadm]|\n(?=.?[aup])(?:{_slips('auth')}|{_slips('pass')})")


def may_spell_login(letters: bytes) -> bool:
    """`letters` are the lower-case letters, slashes and line feeds of some text."""
    return bool(_LETTERS.search(b"\n" + letters))


def may_hold_login(data: bytes) -> bool:
    if b"/" in data and _CHAT_SIGN.search(data):
        return True
    return bool(_ON_A_LINE.search(b"\n" + data))


def logins_in_chat(data: bytes) -> Iterator[Labelled]:
    for found in _IN_CHAT.finditer(data):
        value = Value(*found.span(found.lastindex or 0), needs_end=False)
        yield Labelled(value, "password", found.start())


def logins_on_lines(data: bytes) -> Iterator[Labelled]:
    for found in _ON_A_LINE.finditer(b"\n" + data):
        if found[1]:
            values = [Value(found.start(1) - 1, found.end(1) - 1, needs_end=False)]
        else:
            values = list(redis_values("AUTH", data, found.end() - 1))
        yield from (Labelled(value, "password", found.start()) for value in values)
