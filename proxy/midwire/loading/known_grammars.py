"""The grammar files that this user has loaded by name, and that a capture may therefore name.

A capture can come from anyone, and a grammar is code.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from ..system.user_folder import user_folder


def _entry(grammar: Path) -> Path:
    """The owner counts too: in a shared folder, someone else may put a file in its place."""
    identity = b"%d:%b" % (grammar.stat().st_uid, os.fsencode(grammar))
    return user_folder() / "grammars" / hashlib.sha256(identity).hexdigest()[:32]


def is_known(grammar: Path) -> bool:
    try:
        return _entry(grammar).is_file()
    except (OSError, ValueError, RuntimeError):
        return False


def remember(grammar: Path) -> None:
    """Also forgets files that are gone. Without a writable home, `--protocol` is always needed."""
    with suppress(OSError, RuntimeError):
        entry = _entry(grammar)
        if not entry.exists():
            entry.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
            entry.parent.mkdir(0o700, exist_ok=True)
            entry.write_bytes(os.fsencode(grammar))
            for other in entry.parent.iterdir():
                if (named := other.read_bytes()) and not os.path.exists(named):
                    other.unlink()
