"""Putting the secrets back into what was typed over their blanks."""

import re
from typing import Any, AnyStr

from midwire import HIDDEN, UsageError, differences, value_at

from .spelling import spell


def restored(typed: Any, shown: Any, real: Any) -> Any:
    """`typed`, which began as `shown`, with all that it left alone as in `real`.

    That also brings back what JSON cannot spell, such as a key that is not text.
    """
    if spell([typed]) == spell([shown]):
        return real
    if isinstance(typed, dict) and isinstance(shown, dict):
        if shown.keys() != real.keys():
            raise UsageError("a key here is a secret; edit field by field")
        keys = {key if isinstance(key, str) else repr(key): key for key in shown}
        if len(keys) < len(shown):
            raise UsageError("JSON cannot tell some of these keys apart; edit field by field")
        pairs = [(keys.get(name, name), value) for name, value in typed.items()]
        gone, new = shown.keys() - dict(pairs).keys(), typed.keys() - keys.keys() - shown.keys()
        if new and any(differences(shown[key], real[key]) for key in gone):
            raise UsageError("a field that holds a secret cannot be renamed")
        return {key: restored(value, shown.get(key), real.get(key)) for key, value in pairs}
    if isinstance(typed, list) and isinstance(shown, list):
        return _restored_list(typed, shown, real)
    if HIDDEN in spell([typed]):
        raise UsageError(f"leave {HIDDEN} as and where it was, or type a new value in its place")
    if type(typed) is type(shown) and shown != real and is_overwritten(shown, real):
        return _restored_text(typed, shown, real)
    return typed


def is_overwritten(shown: Any, real: Any) -> bool:
    """Whether `shown` is the text or bytes `real`, with asterisks over any secret."""
    if type(shown) is not type(real) or not isinstance(shown, str | bytes):
        return False
    return len(shown) == len(real) and (
        shown == real
        or all(a == b or a in ("*", ord("*")) for a, b in zip(shown, real, strict=True))
    )


def refuse_uncovering(typed: Any, real: Any, shown: Any) -> None:
    """Raise UsageError if `shown` has anything of `real` that was not `typed`.

    An edit can do that by renaming a key, or by moving the edge of a field.
    """
    for path, blank, secret in differences(typed, real):
        now = value_at(shown, path)
        if is_overwritten(blank, secret) and is_overwritten(now, secret):
            covered = all(a == b or b != c for a, b, c in zip(blank, secret, now, strict=True))
        else:
            covered = bool(differences(now, secret))
        if not covered:
            raise UsageError("this edit would uncover a secret; see --reveal-secrets")


def _restored_list(typed: list[Any], shown: list[Any], real: list[Any]) -> list[Any]:
    """Elements are known by their looks where those are unique, and else by their place."""
    looks: dict[str, dict[str, Any]] = {}
    for seen, true in zip(shown, real, strict=True):
        looks.setdefault(spell([seen]), {})[repr(true)] = true
    items: list[Any] = []
    for index, item in enumerate(typed):
        if len(alike := looks.get(spell([item]), {})) == 1:
            items += alike.values()
        elif len(typed) == len(shown):
            items.append(restored(item, shown[index], real[index]))
        else:
            items.append(restored(item, None, None))
    return items


def _restored_text(typed: AnyStr, shown: AnyStr, real: AnyStr) -> AnyStr:
    """Each run of asterisks is looked for in order. With none left, the secret was typed over."""
    runs = re.compile(r"\*+" if isinstance(typed, str) else rb"\*+").finditer
    candidates = list(runs(typed))
    if not candidates:
        return typed
    pieces: list[AnyStr] = []
    remaining, copied = iter(candidates), 0
    for blank in runs(shown):
        found = next((run for run in remaining if run[0] == blank[0]), None)
        if found is None:
            raise UsageError("this would damage a secret; leave the asterisks that stand for it")
        pieces += typed[copied : found.start()], real[blank.start() : blank.end()]
        copied = found.end()
    return typed[:0].join(pieces) + typed[copied:]
