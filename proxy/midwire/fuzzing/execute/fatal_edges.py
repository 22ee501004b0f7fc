"""Telling apart the bugs of a target that dies without a stack, by its coverage.

The edges that a fatal case reached and no survived case has are its fatal edges, and stand in for a
stack. The obvious way, to call two failures one bug if these are equal, fails while a case is being
shrunk: some of its fatal edges are only harmless news, and go with the steps that reached them. So
during shrinking a subset or a superset is the same bug too, and the set narrows. Outside it only
an equal set is, since all bugs may share the edges of one function that aborts.

For a target that spins, the edges of its loop stand in for the stack.
"""

from dataclasses import replace

from ...replay import Verdict
from ...replay.faults import Stack
from ..coverage import Reach, Trace, edges_of

_MARK = "fatal edges"
_ALIKE = 0.7


def edges_in(stack: Stack) -> frozenset[int]:
    """Empty for a real stack."""
    return frozenset(map(int, stack[1:])) if stack[:1] == (_MARK,) else frozenset()


def _as_stack(edges: frozenset[int]) -> Stack:
    return (_MARK, *map(str, sorted(edges))) if edges else ()


class FatalEdges:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self._known: dict[Stack, frozenset[int]] = {}
        self._followed: Stack = ()
        self._narrowest: frozenset[int] = frozenset()

    def stack_for(self, trace: Trace) -> Stack:
        """Empty if the case that left `trace` has reached nothing of its own."""
        edges = frozenset(edges_of(self._reach.new_edges(trace)))
        if not edges:
            return ()
        if self._followed and (edges <= self._narrowest or edges >= self._narrowest):
            self._narrowest &= edges
            return self._followed
        survived = frozenset(edges_of(self._reach.seen))
        alike = (stack for stack, known in self._known.items() if known - survived == edges)
        return next(alike, _as_stack(edges))

    def stack_for_loop(self, trace: Trace) -> Stack:
        """Which edges of a loop are seen depends on the moment, so most of them will do."""
        edges = frozenset(edges_of(trace))
        for stack in (self._followed, *self._known):
            if len(edges & edges_in(stack)) > _ALIKE * len(edges | edges_in(stack)):
                return stack
        return _as_stack(edges)

    def knows(self, stack: Stack) -> bool:
        return stack in self._known

    def may_be_known(self, stack: Stack) -> bool:
        """Whether only shrinking can tell it from a known bug."""
        return any(known <= edges_in(stack) for known in self._known.values())

    def follow(self, stack: Stack) -> None:
        """This failure is being shrunk; with an empty stack, none is."""
        self._narrowest = edges_in(stack)
        self._followed = stack if self._narrowest else ()

    def narrowed(self, verdict: Verdict) -> Verdict:
        if self._followed and verdict.stack == self._followed:
            return replace(verdict, stack=_as_stack(self._narrowest))
        return verdict

    def learn(self, stack: Stack) -> None:
        if edges := edges_in(stack):
            self._known[stack] = edges
