"""Faults: what has gone wrong in a target, whether or not it lives on."""

import hashlib
import re
import traceback
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePath

from ..errors import describe_failure
from ..system.signals import signal_name

Stack = tuple[str, ...]
"""Places in the code, innermost first."""

DEEPEST = 8
_LINE_NUMBER = re.compile(r"(?::|:line |\+0x)[0-9a-f]+\b")


class FaultKind(Enum):
    """From the one that says most about a failure to the one that says least."""

    FATAL_REPORT = auto()
    """What a process writes as it dies."""
    DEAD_WORKER = auto()
    REPORT = auto()
    """A logged exception or panic."""
    ASSERTION = auto()
    """A plugin's."""
    MATCH = auto()
    """A line that `--fail-on` names."""


@dataclass(frozen=True)
class TargetFault:
    kind: FaultKind
    name: str
    """Such as `KeyError`. It holds no secret, unlike `title` and `text`."""
    stack: Stack = ()
    title: str = ""
    """The line that says what happened."""
    text: str = ""
    detail: str = ""
    """What tells it from others with its name and stack."""
    signal: int | None = None
    is_mixed: bool = False
    """Whether another thread wrote into its report, so that it may not be what it seems."""

    @classmethod
    def of_worker(cls, signal: int) -> "TargetFault":
        return cls(FaultKind.DEAD_WORKER, signal_name(signal), signal=signal)

    @classmethod
    def of_assertion(cls, error: AssertionError) -> "TargetFault":
        frames = traceback.extract_tb(error.__traceback__)[1:]  # the first is midwire's call
        stack = [f"{PurePath(each.filename).name}:{each.lineno} {each.name}" for each in frames]
        text = "".join([*traceback.format_list(frames), *traceback.format_exception_only(error)])
        title = describe_failure(error).removeprefix("AssertionError: ").strip()
        return cls(FaultKind.ASSERTION, "a failed assert", tuple(stack[::-1]), title, text)

    @property
    def key(self) -> str:
        """Equal for the same fault in the same build."""
        return _digest(self.name, self.detail, *self.stack)

    @property
    def loose_key(self) -> str:
        """Equal also after an edit that moves lines, as mending a bug does."""
        places = (_LINE_NUMBER.sub("", place) for place in self.stack)
        return _digest("loose", self.name, self.detail, *places)


def _digest(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
