"""The page names a field by its label, since a key need not survive JSON."""

from midwire import FieldPath, format_path
from midwire.render import printable

_LONGEST_PATH = 200
_MOST_STEPS = 25


def label(path: FieldPath) -> str:
    """A long path is cut, as each field under one huge key would repeat that key."""
    cut = tuple(step[:_LONGEST_PATH] if isinstance(step, str | bytes) else step for step in path)
    text = format_path(cut[-_MOST_STEPS:])
    if len(text) >= _LONGEST_PATH or len(cut) > _MOST_STEPS:
        text = f"…{text[-_LONGEST_PATH:]} ({hash(path):x})"
    return printable(text)
