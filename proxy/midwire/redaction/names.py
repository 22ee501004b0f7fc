"""Which names mark a secret, in any protocol."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from ..fields import shapes

KEY_OWNERS = ("api", "access", "private", "signing")
STEMS: tuple[str, ...] = ("pass", "pw", "secret", "token", "credential", "creds", "cookie", "auth")
STEMS += ("jwt", "otp", "session")
"""Each secret name holds one of these, or `key` after one of KEY_OWNERS."""

_LONGEST_NAME = 256
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET = re.compile(
    r"pass ?(?:word|wd|phrase|code|key|hash)|secret(?!ar)|token(?!i[sz])|credential|cookie"
    rf"|authori[sz]ation|session ?id|(?:auth|session|{'|'.join(KEY_OWNERS)}) ?key"
    r"|\b(?:(?:require)?pass|pwd?|auth|jwt|t?otp|creds)\b"
)
_ABOUT_A_SECRET = re.compile(
    r"^(?:has|is|use|needs?|requires?|num|max|min) "
    r"|(?:count|length|size|type|limit|status|enabled|required|expires|expiry|expiration)$"
    r"| (?:len|kind|flags?|rate|ratio|percent|total|used|usage|left|remaining|budget|index|details"
    r"|ttl|at|in|time|timeout|age|lifetime|date|ur[il]|endpoint|host|port|server|provider|name"
    r"|methods?|mode|scheme|policy|strength|version|level|scopes?|result|error|through"
    r"|symbol|address|price|balance|attempts|percentage|format|prefix|path|file|header)$"
)
_SECRET_NUMBER = re.compile(
    r"(?:pass|word|wd|pw|phrase|code|otp|key|hash|secret|token|auth|cookie|credential|(?:session|token)id"
    r"|\b(?:id|pin|value|new|old|confirm|confirmation|authori[sz]ation))$"
)
_VAGUE = re.compile("(?:auth|authori[sz]ation|cookies?|credentials|tokens|secrets)$")


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    """`X-Auth-Token` and `xAuthToken` are both `x auth token`."""
    return " ".join(_WORD.findall(name)).lower()


@lru_cache(maxsize=4096)
def _is_usual(name: str) -> bool:
    words = _words(name)
    is_secret = _SECRET.search(words) or _SECRET.search(name.lower())
    return bool(is_secret) and not is_about_a_secret(name)


def is_about_a_secret(name: str) -> bool:
    """Whether it names something that describes a secret, as `token_count` does."""
    return bool(_ABOUT_A_SECRET.search(_words(name)))


def is_secret_name(name: str, extra: Collection[str] = ()) -> bool:
    """`extra` are a protocol's own names, beside the usual ones."""
    return name in extra or _is_usual(name[-_LONGEST_NAME:])


def is_vague_name(name: str) -> bool:
    """Whether it stands over an ordinary word as often as over a secret, as `auth` does.

    The command `AUTH` always takes a secret.
    """
    return name != "AUTH" and bool(_VAGUE.search(_words(name[-_LONGEST_NAME:])))


def labels_next_item(name: str) -> bool:
    """Whether it is a header or an option, which a flat list may give just before its value."""
    return "-" in name or name.lower() in ("authorization", "cookie")


def can_be_secret(name: str, value: Any) -> bool:
    """Under a secret name, a flag, a fraction or a count only says something about a secret."""
    if value is None or isinstance(value, bool):
        return False
    if not isinstance(value, int | float):
        return True
    name = name[-_LONGEST_NAME:]
    words = _words(name)
    if words.endswith(("pass", "auth")) and abs(value) < 100:
        return False
    return value % 1 == 0 and (not _is_usual(name) or bool(_SECRET_NUMBER.search(words)))


def is_hidden_field(name: str, shape: shapes.Shape, extra: Collection[str] = ()) -> bool:
    """Whether a field of this name and shape is hidden. `extra` is `protocol.secret_keys`."""
    if shape.secret:
        return True
    if shape.derived or not is_secret_name(name, extra):
        return False
    return any(_has_room_for_a_secret(name, option) for option in shape.options())


def _has_room_for_a_secret(name: str, shape: shapes.Shape) -> bool:
    if isinstance(shape, shapes.Integer):
        is_wide = shape.maximum is None or shape.maximum > 255
        return is_wide and can_be_secret(name, 256)
    # A declared record names its own fields, and each of those is judged by itself.
    return isinstance(shape, shapes.Sized) or type(shape) is shapes.Shape
