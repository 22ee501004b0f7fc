"""Mutating messages by their grammar, and campaigns that turn a recording into findings."""

from .campaign import Campaign, fuzz
from .findings import Finding
from .junit import as_junit
from .kinds import Kind
from .mutation import CREDIT, Mutation, mutate
from .mutators import mutate_at_random, mutations_of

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
