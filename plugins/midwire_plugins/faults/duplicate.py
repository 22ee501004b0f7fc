"""`duplicate = true`: the message is sent twice. `duplicate = 3`: with three copies."""

from typing import Any

from midwire import Repeat, UsageError

MOST_COPIES = 100_000


def duplicate(setting: Any) -> Repeat:
    if not isinstance(setting, int) or not 0 <= setting <= MOST_COPIES:
        raise UsageError(f"duplicate takes true, or a number of copies up to {MOST_COPIES:,}")
    return Repeat(int(setting))
