"""Logins that people type: `/op` in chat, `LOGIN bob ...`, and `AUTH` or `PASS` with a typo.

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


# Most words of two letters are some game's command, so only the keys beside `o` and `p` count.
_OP_TYPOS = r"po|[/ ]op|[oi0]op|op[po\[0]|o[i0]p|[ipkl09]p|o[ol\[0-]"
_CHAT_TYPOS = f"{_OP_TYPOS}|{_typos('admin')}|{_typos('operator')}"
_CHAT_LOGINS = "login|register|identify|oper"
_AUTH_TYPOS, _PASS_TYPOS = _typos("auth"), f"{_typos('pass')}|{_typos('password')}"
_GAP = r"[\x01-\x08\x0b-\x1f]*+[ \t]++(?!HTTP/)"
_CHAT_WORD = r'[^\0- \xff"]'
_USER = r"(?!(?:ok|success|fail|error|denied)\w* )\S++"

# Each starts with a plain character, which a search can skip to. Its last group is the secret.
_CHAT = (
    r"/(?<![a-z0-9/.:-]/)(?=[ -~][!-~]{1,8}+[\x01- ])"
    rf"(?:(?:op|(?<![a-z] /)admin|operator){_GAP}"
    r'((?:[^\r\n\0\xff"]|"(?![,\]}]))*+)'
    rf"|(?:(?:{_CHAT_TYPOS}){_GAP}|(?<![a-z] /)(?:{_CHAT_LOGINS}){_GAP}(?:{_CHAT_WORD}++ ++)?)"
    rf'(?!\d+\.\d)({_CHAT_WORD}{{4,}}+)(?= *+(?![^\0-\x1f\xff"])))'
)
_LINE = (
    r"\n(?=\w{1,9}+(?: ++\S++){0,4}+ *+\r?$)"  # which rules out most lines at little cost
    rf"(?:(?:{_AUTH_TYPOS})(?=\r$)"  # Redis gives the arguments lines of their own
    rf"|(?:(?:{_AUTH_TYPOS}|(?:privmsg )?(?:nickserv|ns) :?identify)(?: ++\S++)?|{_PASS_TYPOS}"
    rf"|(?:(?-i:LOGIN|OPER)|[a-z]{{0,4}}\d+ login) ++{_USER})"
    r" ++(?!\d+\.\d)([^\0- ]{4,}+) *+\r?$)"
)
_IN_CHAT = re.compile(_CHAT.encode(), re.IGNORECASE)
_ON_A_LINE = re.compile(_LINE.encode(), re.IGNORECASE | re.MULTILINE)

# These are looser, and for text in lower case.
_CHAT_SIGN = re.compile(f"/(?:op|admin|operator|{_CHAT_LOGINS}|{_CHAT_TYPOS})(?![a-z])")
_LINE_SIGN = re.compile(_LINE.replace("LOGIN|OPER", "login|oper"), re.MULTILINE | re.ASCII)
SIGN_IN_LETTERS = (
    r"/(?:.?[op]|.?.?d|.?.?.?min|reg)"
    rf"|\n(?:(?=.?[aup])(?:{_slips('auth')}|{_slips('pass')})|.{{0,4}}login|oper|.{{0,15}}identify)"
)
"""A pattern for the letters, slashes and line feeds of any login, with a line feed before them."""


def may_hold_login(text: str) -> bool:
    """`text` is in lower case."""
    if "/" in text and _CHAT_SIGN.search(text):
        return True
    return bool(_LINE_SIGN.match("\n" + text) or ("\n" in text and _LINE_SIGN.search(text)))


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
