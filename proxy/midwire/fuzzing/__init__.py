"""Mutating messages by their grammar, and campaigns that turn a recording into findings."""

from .kinds import Kind
from .mutation import CREDIT, Mutation, mutate
from .mutators import mutate_at_random, mutations_of

__all__ = ["CREDIT", "Kind", "Mutation", "mutate", "mutate_at_random", "mutations_of"]
