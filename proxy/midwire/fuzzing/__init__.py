"""Mutating messages by their grammar, and campaigns that turn a recording into findings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .kinds import Kind
from .mutation import CREDIT, Mutation, mutate
from .mutators import mutate_at_random, mutations_of

if TYPE_CHECKING:
    from .campaign import Campaign, fuzz
    from .findings import Finding
    from .junit import as_junit

__all__ = [
    "CREDIT",
    "Campaign",
    "Finding",
    "Kind",
    "Mutation",
    "as_junit",
    "fuzz",
    "mutate",
    "mutate_at_random",
    "mutations_of",
]

# Live fuzzing needs none of a campaign's machinery.
_LATER = {"Campaign": "campaign", "fuzz": "campaign", "Finding": "findings", "as_junit": "junit"}


def __getattr__(name: str) -> Any:
    if name not in _LATER:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LATER[name]}"), name)
