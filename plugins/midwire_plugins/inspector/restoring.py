"""Putting the secrets back into what was typed over their blanks."""

import re
from typing import Any, AnyStr

from midwire import HIDDEN, UsageError, differences, value_at

from .spelling import spell

_AMBIGUOUS = "it is not clear whose secret is whose; move or change one record at a time"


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
        holders = [key for key in shown if _is_record_with_secret(shown[key], real[key])]
        for key, value in pairs:
            if key in holders:
                _refuse_if_moved(value, shown[key], [shown[other] for other in holders], [])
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


def _is_record_with_secret(shown: Any, real: Any) -> bool:
    return isinstance(shown, dict | list) and bool(differences(shown, real))


def _restored_list(typed: list[Any], shown: list[Any], real: list[Any]) -> list[Any]:
    items = []
    for item, origin in zip(typed, _origins(typed, shown, real), strict=True):
        if origin is not None:
            items.append(restored(item, shown[origin], real[origin]))
        elif "***" in spell([item]) and differences(shown, real):
            raise UsageError(_AMBIGUOUS)
        else:
            items.append(restored(item, None, None))
    return items


def _origins(typed: list[Any], shown: list[Any], real: list[Any]) -> list[int | None]:
    """The element of `shown` that each typed one was made from, where that is beyond doubt.

    Going by place alone would give a record that was moved the secret of another. So an untouched
    element is known by its looks, and a changed one by the place that the others leave for it.
    """
    secret = {index for index, seen in enumerate(shown) if differences(seen, real[index])}
    by_looks: dict[str, list[int]] = {}
    for index, seen in enumerate(shown):
        by_looks.setdefault(spell([seen]), []).append(index)
    alike = [by_looks.get(spell([item]), []) for item in typed]
    is_as_long = len(typed) == len(shown)
    nothing_moved = is_as_long and all(at in found for at, found in enumerate(alike) if found)
    origins: list[int | None] = []
    for index, found in enumerate(alike):
        if nothing_moved:
            origins.append(index)
        elif len(found) == 1 or (found and found[0] not in secret):
            origins.append(found[0])
        else:
            origins.append(None)
    changed = [index for index, found in enumerate(alike) if not found]
    unused = set(range(len(shown))).difference(origins)
    if is_as_long and len(changed) == len(unused) == 1:
        origins[changed[0]] = unused.pop()
    for index in changed:
        origin = origins[index]
        if origin in secret:
            # Two records that both changed may as well have changed places.
            rivals = [shown[other] for other in secret if other != origin]
            tied = [shown[other] for other in changed if other != index and other in secret]
            _refuse_if_moved(typed[index], shown[origin], rivals, tied if nothing_moved else [])
    return origins


def _refuse_if_moved(typed: Any, own: Any, rivals: list[Any], tied: list[Any]) -> None:
    """`typed` must be as like `own` as any of `rivals`, and more like it than any of `tied`."""
    spelled, distance = spell([typed]), len(differences(typed, own))
    if not distance or (HIDDEN not in spelled and "*" not in spelled):
        return  # it is untouched, or its secret was typed over
    if any(len(differences(typed, rival)) < distance for rival in rivals):
        raise UsageError(_AMBIGUOUS)
    if any(len(differences(typed, rival)) == distance for rival in tied):
        raise UsageError(_AMBIGUOUS)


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
