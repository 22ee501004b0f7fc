"""Every use of a name that Construct keeps private. A new release of it can break only this."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import construct as c
from construct import Container

BOOKKEEPING = frozenset(["_io", "_flagsenum"])
"""Keys that Construct adds to the records that it parses."""
INDEX = "_index"
"""The key under which a context has the position in the innermost list."""
OUTER, ROOT = "_", "_root"
HOLDS_NO_FIELD = frozenset([INDEX, "_params"])
"""Keys of a context that lead to none of a message's values."""

_TO_SUBCLASS = (c.Adapter, c.Tunnel)
_PATH = ""  # Construct's trail for error messages; the interpreter keeps its own


def evaluate(parameter: Any, context: Any) -> Any:
    return parameter(context) if callable(parameter) else parameter


def parse(field: Any, stream: Any, context: Any) -> Any:
    return field._parse(stream, context, _PATH)


def parse_with_hook(field: Any, stream: Any, context: Any) -> Any:
    """As a struct parses a member, which includes calling the function of `field * function`."""
    return field._parsereport(stream, context, _PATH)


def build(field: Any, value: Any, stream: Any, context: Any) -> Any:
    return field._build(value, stream, context, _PATH)


def decode(adapter: Any, value: Any, context: Any) -> Any:
    return adapter._decode(value, context, _PATH)


def encode(adapter: Any, value: Any, context: Any) -> Any:
    return adapter._encode(value, context, _PATH)


def validate(validator: Any, value: Any, context: Any) -> bool:
    return bool(validator._validate(value, context, _PATH))


def behaves_as(kind: type, base: type) -> bool:
    """Whether a subclass reads and builds as `base` does, but for what `base` leaves to it."""
    methods = ["_parse", "_build", "_parsereport"]
    if base not in _TO_SUBCLASS:
        methods += ["_decode", "_encode"]
    return all(getattr(kind, name, None) is getattr(base, name, None) for name in methods)


def named_members(field: Any) -> Any:
    return field._subcons


def is_prefixed_array(field: Any) -> bool:
    return "_actualsize" in vars(field)


def valid_values(validator: Any) -> Any:
    """The values of a `OneOf`, which keeps them nowhere but in a closure. Otherwise None."""
    if isinstance(validator, c.ExprValidator):
        test = inspect.getclosurevars(validator._validate).nonlocals.get("validator")
        if inspect.isfunction(test) and test.__qualname__.startswith("OneOf."):
            return inspect.getclosurevars(test).nonlocals["valids"]
    return None


def steps_of(expression: Any) -> tuple[Any, ...] | None:
    """The keys in an expression like `this.header.size`. Of any other, None."""
    if type(expression) is not c.Path:
        return None
    parent, key = vars(expression)["_Path__parent"], vars(expression)["_Path__field"]
    return () if parent is None else (*(steps_of(parent) or ()), key)


def operands_of(expression: Any) -> list[Any] | None:
    """Those of an expression like `this.size - 4` or `len_(this.items)`. Of any other, None."""
    if type(expression) is c.expr.BinExpr:
        return [expression.lhs, expression.rhs]
    if type(expression) is c.expr.UniExpr:
        return [expression.operand]
    if type(expression) is c.FuncPath and vars(expression)["_FuncPath__operand"] is not None:
        return [vars(expression)["_FuncPath__operand"]]
    return None


def is_outer_stream(expression: Any) -> bool:
    """Whether it is like `this._root._io`."""
    return isinstance(expression, c.Path) and repr(expression).endswith("['_io']")


def is_lazy_value(value: Any) -> bool:
    """Whether it is the function that `Lazy` gives in place of a value."""
    return inspect.isfunction(value) and value.__qualname__.startswith("Lazy._parse.")


def as_parsed(record: Any, stream: Any) -> Any:
    """A copy of a struct's value with the stream in it, which `NamedTuple` insists on deleting."""
    return Container(record, _io=stream)


class _Context(Container):  # type: ignore[misc]
    """Contexts refer to themselves, and a `search` that found nothing would circle for seconds."""

    _being_searched: ClassVar[set[int]] = set()

    def _search(self, pattern: Any, search_all: bool) -> Any:
        if id(self) in self._being_searched:
            return None
        self._being_searched.add(id(self))
        try:
            return super()._search(pattern, search_all)
        finally:
            self._being_searched.discard(id(self))


def outermost_context(parameters: dict[str, Any], *, parsing: bool) -> Any:
    context = _Context(parameters, _parsing=parsing, _building=not parsing, _sizing=False)
    context["_params"] = context
    return context


def nested_context(outer: Any, members: Any, stream: Any, *, is_rooted: bool) -> Any:
    """The context of a struct's members. One that is not rooted passes for the outermost, too."""
    context = _Context() if is_rooted else _Context(outer)
    context["_"] = outer
    context["_params"] = outer.get("_params")
    if is_rooted:
        context["_root"] = outer.get("_root", context)
    context["_parsing"] = outer.get("_parsing")
    context["_building"] = outer.get("_building")
    context["_sizing"] = False
    context["_subcons"] = members
    context["_io"] = stream
    context["_index"] = outer.get("_index")
    return context


def lazy_value(value: Any) -> Callable[[], Any]:
    """What `Lazy` would give for a value that has been read already."""

    def execute() -> Any:
        return value

    execute.__qualname__ = "Lazy._parse.execute"
    return execute
