"""Mutating messages by their grammar, and campaigns that turn a recording into findings."""

from typing import TYPE_CHECKING

from ..deferred import exported_later
from .kinds import Kind
from .mutation import CREDIT, Mutation, mutate
from .mutators import mutate_at_random, mutations_of

if TYPE_CHECKING:
    from .campaign import Campaign, fuzz
    from .findings import Finding
    from .junit import as_junit
else:  # live fuzzing needs none of a campaign's machinery
    __getattr__ = exported_later(
        __name__,
        {
            "Campaign": ".campaign",
            "fuzz": ".campaign",
            "Finding": ".findings",
            "as_junit": ".junit",
        },
    )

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
