"""Which earlier fields a grammar's function looks at, as far as can be told without calling it.

Construct gives every function the native value of all that came before, and those values cost
several times as much to make as plain ones. Most functions are like `this.count`, so most of them
need never be made. To call the function with a stand-in would show only the branch that it took.
"""

import dis
from collections.abc import Iterator
from itertools import takewhile
from types import FunctionType
from typing import Any

from construct import Container

from ...fields.paths import FieldPath
from ..internals import HOLDS_NO_FIELD, OUTER, operands_of, steps_of

EVERYTHING: FieldPath = ()

_READS_AN_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_SEES_VARIABLES = frozenset(["locals", "vars", "eval", "exec"])


def looked_at(parameter: Any) -> set[FieldPath]:
    """The places in the context that a constant, an expression or a function may look at."""
    return {path if _is_traceable(path) else EVERYTHING for path in _paths(parameter)}


def _paths(parameter: Any) -> Iterator[FieldPath]:
    if (steps := steps_of(parameter)) is not None:
        yield tuple(takewhile(lambda step: isinstance(step, str), steps))  # up to any index
    elif (operands := operands_of(parameter)) is not None:
        for operand in operands:
            yield from _paths(operand)
    elif isinstance(parameter, FunctionType):
        yield from _attributes_read(parameter)
    elif callable(parameter):
        yield EVERYTHING


def _attributes_read(function: FunctionType) -> Iterator[FieldPath]:
    """Of its argument. Any other use of that, such as to pass it on, may look at everything."""
    code = function.__code__
    if not code.co_argcount or not _SEES_VARIABLES.isdisjoint(code.co_names):
        yield EVERYTHING
        return
    argument, steps = code.co_varnames[0], list(dis.get_instructions(code))
    for index, step in enumerate(steps, 1):
        if type(step.argval) is tuple and argument in step.argval:
            yield EVERYTHING
        elif type(step.argval) is str and step.argval == argument:
            reads = takewhile(lambda each: each.opname in _READS_AN_ATTRIBUTE, steps[index:])
            path = tuple(each.argval for each in reads)
            yield EVERYTHING if any(hasattr(Container, name) for name in path) else path


def _is_traceable(path: FieldPath) -> bool:
    """Construct's other keys, such as those of the root and the stream, lead anywhere."""
    return all(step == OUTER or step in HOLDS_NO_FIELD for step in path if step.startswith("_"))


class Siblings(dict[str, Any]):
    """The context of functions that look only at the members of their own struct."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]
