"""Mutating messages by their grammar, and campaigns that turn a recording into findings.

A campaign's workers each run one loop: `generate` chooses a case, with changes from `mutate`,
`runner` plays it (`execute`) and makes a finding of a failure (`triage`), and `keeper` keeps what
is new.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .mutate.kinds import Kind
from .mutate.mutation import CREDIT, Mutation, mutate
from .mutate.mutators import mutate_at_random, mutations_of

if TYPE_CHECKING:
    from .campaign import captures_in, fuzz
    from .junit import as_junit
    from .progress import Campaign
    from .triage.findings import Finding

__all__ = [
    "CREDIT",
    "Campaign",
    "Finding",
    "Kind",
    "Mutation",
    "as_junit",
    "captures_in",
    "fuzz",
    "mutate",
    "mutate_at_random",
    "mutations_of",
]

# `midwire run --fuzz` needs only the mutators.
_IMPORTED_LATE = {
    "Campaign": ".progress",
    "captures_in": ".campaign",
    "fuzz": ".campaign",
    "as_junit": ".junit",
    "Finding": ".triage.findings",
}


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_LATE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_IMPORTED_LATE[name], __name__), name)
