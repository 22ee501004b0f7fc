"""Rules that set fields, drop messages and inject faults."""

from .plugin import Override
from .rule import Rule

__all__ = ["Override", "Rule"]
