"""Where Ribbon carries secrets: under a few keys, in any message, and in whatever wraps one."""

import re
from operator import is_not
from typing import Any

from midwire import Fields, conceal_url, differences
from midwire.grammar import mask, msgpack

from .packets import BATCH, BODY_STARTS, HEARTBEATS

_KEYS = frozenset({"token", "tokenid", "resume", "resumetoken", "socketid"})
_HOLDERS = (dict, list, bytes)
_GREETINGS = ("hello", "session")
_MOST_PLACES = 256  # showing each as hidden costs a copy of all that leads to it
_MOST_VALUES = 30_000
_SIGN_IN_REPR = re.compile(r"token|resume|socketid|endpoint|hello|session|Buffer|[ \[]b['\"]")
_SIGN = re.compile(
    # Bytes under 128 are the same in a Buffer's integers, so these words show there too.
    rb"token|resume|socketid|endpoint|authorize|\xa5hello|\"hello\"|session"
    rb"|[\xd4\xd5]r"  # a msgpackr record
    rb"|\[(?=(?:\s*+\d{1,3},){8})"  # a Buffer in JSON
)
_LONG_WORD = re.compile(rb"[!-~]{12,}")
_ORIGIN = re.compile(rb"\w+://[^/?]*")
_SHORTEST_FOREIGN = 24


def signs(data: bytes) -> int:
    """How many places look as if a secret followed."""
    return len(_SIGN.findall(data))


def conceal(fields: Fields) -> Fields:
    """`fields` without their secrets. An encoded message that holds one is blanked whole."""
    values = sum(map(repr(fields).count, ",[{"))
    if values > _MOST_VALUES:
        return _concealed_whole(fields)
    concealed: Fields = _concealed(fields)
    if values <= _MOST_PLACES or len(differences(fields, concealed)) <= _MOST_PLACES:
        return concealed
    return {key: value for key, value in fields.items() if concealed[key] is value}


def _concealed_whole(fields: Fields) -> Fields:
    """Without each outermost field that may hold a secret, as Python would search it too slowly."""
    if fields.get("type") == "Buffer":
        return {"type": "Buffer"}
    return {
        key: value
        for key, value in fields.items()
        if key not in _KEYS
        and not (
            _SIGN_IN_REPR.search(repr(value))
            if type(value) in (dict, list)
            else type(value) in (str, bytes) and _concealed_field(key, value, fields) is not value
        )
    }


def _concealed(value: Any) -> Any:
    if type(value) is bytes:
        return mask(value) if _SIGN.search(value) else value
    if type(value) is list:
        items = list(map(_concealed, value))
        return items if any(map(is_not, items, value)) else value
    if type(value) is not dict:
        return value
    fields = {key: _concealed_field(key, item, value) for key, item in value.items()}
    return fields if any(map(is_not, fields.values(), value.values())) else value


def _concealed_field(key: Any, item: Any, owner: dict[Any, Any]) -> Any:
    if key in _KEYS or (key == "id" and type(item) is str and owner.get("command") in _GREETINGS):
        return mask(item) if isinstance(item, str | bytes) else None
    if key == "endpoint" and type(item) is str:
        url = item.encode(errors="replace")
        origin = _ORIGIN.match(url)
        target = url[origin.end() :] if origin else url
        return item if conceal_url(target) == target and b"@" not in url else mask(item)
    if key == "data" and type(item) is list and owner.get("type") == "Buffer":
        packet = bytes(each for each in item if type(each) is int and 0 <= each < 256)
        return None if _SIGN.search(packet) else _concealed(item)
    return _concealed(item) if type(item) in _HOLDERS else item


def conceal_damaged(data: bytes, *, is_named: bool) -> bytes:
    """A packet that does not decode, blanked from the first sign of a secret to its end."""
    sign = _SIGN.search(data)
    shown = sign.end() if sign else len(data)
    if len(data) >= _SHORTEST_FOREIGN and is_foreign(data):
        shown = min(shown, BODY_STARTS.get(data[0], 0) + 2)
    start = data[:shown]
    if sign or not is_named:  # the damage may have struck the key
        start = _LONG_WORD.sub(lambda word: mask(word[0]), start)
    return start + b"*" * (len(data) - len(start))


def is_foreign(data: bytes) -> bool:
    """Whether a packet is in another codec, where nothing tells what is secret."""
    if not data or data[0] in (BATCH, ord("{")) or data[:2] in HEARTBEATS:
        return False
    start = BODY_STARTS.get(data[0])
    return start is None or data[start : start + 1] not in msgpack.MAP_HEADERS
