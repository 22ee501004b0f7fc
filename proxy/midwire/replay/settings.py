"""How the target is to be run, beyond its command."""

import math
from dataclasses import dataclass

from ..errors import UsageError

START_SECONDS = 30.0
_MEBIBYTE = 1 << 20


@dataclass(frozen=True, kw_only=True)
class TargetSettings:
    """Raises UsageError."""

    start_timeout: float = START_SECONDS
    reset: str | None = None
    """A command to run before each start."""
    isolate: bool = False
    max_memory: int | None = None
    """In bytes."""

    def __post_init__(self) -> None:
        if not 0 < self.start_timeout < math.inf:
            raise UsageError("--start-timeout: give seconds above 0")
        limit = self.max_memory
        if limit is not None and not (isinstance(limit, int) and limit >= _MEBIBYTE):
            raise UsageError(f"--max-memory: give a number of bytes, 1M or more, not {limit!r}")

    def as_arguments(self) -> list[str]:
        words = []
        if self.start_timeout != START_SECONDS:
            words += ["--start-timeout", f"{self.start_timeout:g}"]
        if self.reset:
            words += ["--reset", self.reset]
        if self.isolate:
            words.append("--isolate")
        if self.max_memory:
            mebibytes, rest = divmod(self.max_memory, _MEBIBYTE)
            words += ["--max-memory", str(self.max_memory) if rest else f"{mebibytes}M"]
        return words

    def refuse_without_target(self) -> None:
        given = {"--reset": self.reset, "--isolate": self.isolate, "--max-memory": self.max_memory}
        for option, value in given.items():
            if value:
                raise UsageError(f"{option} needs a --target, which it acts on")
