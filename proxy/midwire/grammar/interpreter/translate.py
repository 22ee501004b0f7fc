"""From a construct to its node."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import chain, count
from typing import Any

import construct as c
from construct.lib import bytes2bits

from ...fields import shapes
from ..format import Format
from ..secret_keys import is_secret_name
from . import adapters, branches, internals, leaves, lists, pointers, recoded, records, windows
from .derived import Constant, Derived, Verified
from .embedded import Embedded
from .foreign import Foreign, Union
from .internals import evaluate, named_members
from .node import Node
from .scope import Scope

_MOST_LAZY = 8
_ABOUT_A_SECRET = re.compile("(len|length|size|count|type|kind|flags)$", re.IGNORECASE)


class Secret(c.Subconstruct):  # type: ignore[misc]
    """Marks a field to be hidden in logs, captures and the inspector: `"pin" / Secret(Int32ub)`."""

    def __init__(self, subcon: Any) -> None:
        super().__init__(subcon)
        self.name = subcon.name


class Tagged(c.Struct):  # type: ignore[misc]
    """What `define` puts around a table's structs, each of which is still its own `_root`."""


Replacer = Callable[["Translator", Any], Node]


class Translator:
    """Forks are numbered as they are met, and `replace` may stand in for one of them."""

    def __init__(
        self,
        secrets: Collection[str] = (),
        replace: tuple[int, Replacer] | None = None,
        substitutes: Mapping[Any, Any] | None = None,
    ) -> None:
        self._substitutes = substitutes or {}
        """Constructs to translate in place of others, as a phase's case in place of its Switch."""
        self.scope = Scope(None, [], is_rooted=False)
        self.forks: dict[Node, int] = {}
        self.tags: dict[Node, records.Member | None] = {}
        """The member whose value picks each fork's way, if it is as simple as that."""
        self.names: set[str] = set()
        self._secrets = secrets
        self._replace = replace
        self._forks_met = 0
        self._open: dict[int, list[branches.Recursion]] = {}
        self._lazy = 0
        self._holders: list[Any] = []
        """The foreign constructs that are being searched for secrets."""

    def __call__(self, field: Any) -> Node:
        inside = self._open[id(field)] = list[branches.Recursion]()
        try:
            node = self._node(field)
        finally:
            self._open.pop(id(field), None)
        for recursion in inside:
            recursion.target = node
        node.doc = " ".join(field.docs.split()) or node.doc
        is_inherited = isinstance(field, c.Renamed) and field.parsed is field.subcon.parsed
        return adapters.Hooked(node, field.parsed) if field.parsed and not is_inherited else node

    def _node(self, field: Any) -> Node:
        """A subclass counts as its base only while it reads and builds in the same way."""
        if isinstance(field, Format):
            self.names.update(getattr(field.shape, "fields", ()))
            return Embedded(field, self._secrets)
        if field in self._substitutes:
            return self(self._substitutes[field])
        for base in type(field).__mro__:
            if base in _RULES and internals.behaves_as(type(field), base):
                return _RULES[base](self, field)
        return self.foreign(field)

    def foreign(self, field: Any, kind: type[Foreign] = Foreign) -> Node:
        """It has no fields of its own to hide, so it is secret if any construct in it is."""
        inner = Translator(self._secrets)
        inner._holders, inner._lazy = [*self._holders, field], self._lazy
        parts = set(_constructs_in(vars(field))) - set(inner._holders)
        found = [inner(each).shape() for each in parts]
        self.names |= inner.names
        return kind(field, any(shape.holds_secret() for shape in found if shape))

    def members(self, field: Any) -> list[records.Member]:
        outer = self.scope
        self.scope = Scope(outer, [], is_rooted=not isinstance(field, Tagged))
        for each in field.subcons:
            node, name = self(each), each.name
            if name:
                self.names.add(name)
                node.secret |= name in self._secrets or _is_usual_secret(name, node)
            elif any(inner.secret for inner in node.descendants()):
                name = "unnamed"  # only a field can be hidden
            key = name and _free_key(name, self.scope.members)
            self.scope.members.append(records.Member(name, node, key))
        members, self.scope = self.scope.members, outer
        return members

    def size(self, expression: Any) -> Any:
        if callable(expression):
            self.scope.derive_size(expression)
        return expression

    def fork(self, field: Any, plain_fork: Callable[[], branches.Fork]) -> Node:
        number, self._forks_met = self._forks_met, self._forks_met + 1
        if self._replace and self._replace[0] == number:
            return self._replace[1](self, field)
        fork = plain_fork()
        fork.construct, self.forks[fork] = field, number
        self.tags[fork] = self.scope.member(getattr(field, "keyfunc", None))
        return fork

    def lazy(self, field: Any) -> Node:
        target = field.subconfunc()
        if self._lazy and id(target) in self._open:
            self._open[id(target)].append(recursion := branches.Recursion())
            return recursion
        if self._lazy >= _MOST_LAZY:
            return Foreign(field)
        # A grammar that was narrowed to one message is not what its own recursion means.
        was_open, self._open = self._open, self._open if self._lazy else {}
        self._lazy += 1
        try:
            return self(target)
        finally:
            self._open = was_open
            self._lazy -= 1


def _constructs_in(value: Any) -> Iterator[Any]:
    if isinstance(value, c.Construct):
        yield value
    elif isinstance(value, dict | list | tuple):
        items = dict.values(value) if isinstance(value, dict) else value
        for item in items:
            yield from _constructs_in(item)


def _free_key(name: str, earlier: list[records.Member]) -> str:
    """Construct lets a name such as `reserved` recur, and forgets all its values but the last."""
    taken = {member.step for member in earlier}
    keys = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(key for key in keys if key not in taken)


def _is_usual_secret(name: str, node: Node) -> bool:
    """A flag or a byte with such a name, like a length, only says something about a secret."""
    if not is_secret_name(name) or _ABOUT_A_SECRET.search(name):
        return False
    return any(
        isinstance(shape, shapes.Sized)
        or type(shape) is shapes.Shape
        or (isinstance(shape, shapes.Integer) and shape.allows(256))
        for shape in (node.shape() or shapes.Boolean()).options()
    )


def _secret(node: Node) -> Node:
    node.secret = True
    return node


def _integer(translate: Translator, field: Any, bits: int) -> Node:
    if callable(field.length) or callable(field.swapped):
        return leaves.Leaf(field, shapes.Integer()).but(consults=True)
    return leaves.Leaf(field, leaves.integer(bits * field.length, field.signed), field.length)


def _array(translate: Translator, field: Any) -> Node:
    if getattr(field, "discard", False):
        return translate.foreign(field)
    return lists.Counted(translate(field.subcon), translate.size(field.count))


def _greedy(translate: Translator, field: Any) -> Node:
    return translate.foreign(field) if field.discard else lists.Greedy(translate(field.subcon))


def _until(translate: Translator, field: Any) -> Node:
    if field.discard or not callable(field.predicate):
        return translate.foreign(field)
    return lists.Until(translate(field.subcon), field.predicate)


def _pointer(translate: Translator, field: Any) -> Node:
    if field.stream is not None and not internals.is_outer_stream(field.stream):
        return translate.foreign(field)
    inner = translate(field.subcon)
    return pointers.PointerNode(inner, field.offset, leaves_window=field.stream is not None)


def _stripped(translate: Translator, field: Any) -> Node:
    if len(set(field.pad)) != 1:
        return translate.foreign(field)
    return windows.Stripped(translate(field.subcon), field.pad)


def _switch(translate: Translator, field: Any) -> branches.Fork:
    cases = {key: translate(case) for key, case in field.cases.items()}
    key = field.keyfunc if callable(field.keyfunc) else lambda context: field.keyfunc
    return branches.Switch(key, cases, translate(field.default))


def _if(translate: Translator, field: Any) -> Node:
    ways = {True: translate(field.thensubcon), False: translate(field.elsesubcon)}
    fork = branches.Switch(
        lambda context: bool(evaluate(field.condfunc, context)), ways, ways[False]
    )
    fork.ways = list(ways.values())
    return fork


def _prefixed(translate: Translator, field: Any) -> Node:
    adjust = -field.lengthfield.sizeof() if field.includelength else 0
    prefix = translate(field.lengthfield)
    return windows.Prefixed(translate(field.subcon), prefix, adjust)


def _terminated(translate: Translator, field: Any) -> Node:
    """Only NULs are characters of a wide encoding. Construct would miss a CRLF at an odd place."""
    if not field.term or (field.include and not field.consume):
        return translate.foreign(field)
    unit = 1 if any(field.term) else len(field.term)
    node = windows.Terminated(translate(field.subcon), field.term, unit, required=field.require)
    if field.include or not field.consume:
        return node.but(is_included=field.include, is_consumed=field.consume, is_canonical=False)
    return node


def _transformed(translate: Translator, field: Any) -> Node:
    if getattr(field, "decodefunc", getattr(field, "decoder", None)) is bytes2bits:
        return recoded.Bits(translate(field.subcon), field)
    if isinstance(field, c.Restreamed):
        return translate.foreign(field)
    return recoded.Recoded(translate(field.subcon), field, field.decodeamount)


def _focused(translate: Translator, field: Any) -> Node:
    if callable(field.parsebuildfrom):
        return translate.foreign(field)
    node = records.Focused(translate.members(field), named_members(field), field.parsebuildfrom)
    if internals.is_prefixed_array(field):  # its two members look only at each other
        node.stands_alone = all(each.children()[0].stands_alone for each in node.children())
    return node


def _checksum(translate: Translator, field: Any) -> Node:
    inner = translate(field.checksumfield)
    return Verified(inner, lambda context: field.hashfunc(field.bytesfunc(context)))


_RULES: dict[Any, Callable[[Translator, Any], Node]] = {
    c.Renamed: lambda t, f: t(f.subcon),
    c.Subconstruct: lambda t, f: t(f.subcon),
    Secret: lambda t, f: _secret(t(f.subcon)),
    c.Lazy: lambda t, f: adapters.LazyNode(t(f.subcon)),
    c.Rebuffered: lambda t, f: t(f.subcon),
    c.Debugger: lambda t, f: t(f.subcon),  # it would stop the proxy at a prompt
    c.Compiled: lambda t, f: t(f.defersubcon),
    c.LazyBound: Translator.lazy,
    # Values
    c.FormatField: lambda t, f: leaves.Packed(f),
    c.BytesInteger: lambda t, f: _integer(t, f, 8),
    c.BitsInteger: lambda t, f: _integer(t, f, 1),
    type(c.VarInt): lambda t, f: leaves.Varying(f, shapes.Integer(0)),
    type(c.ZigZag): lambda t, f: leaves.Varying(f, shapes.Integer()),
    type(c.Flag): lambda t, f: leaves.Flag(),
    type(c.GreedyBytes): lambda t, f: leaves.Rest(),
    c.Bytes: lambda t, f: windows.Sized(leaves.Rest(), t.size(f.length), None),
    type(c.Pass): lambda t, f: leaves.Nothing(),
    type(c.Terminated): lambda t, f: leaves.End(),
    type(c.Error): lambda t, f: leaves.Refusal("the grammar says Error here", final=True),
    c.Check: lambda t, f: leaves.Check(f.func),
    c.StopIf: lambda t, f: leaves.Stop(f.condfunc),
    **dict.fromkeys([c.Computed, type(c.Tell), type(c.Index)], lambda t, f: leaves.Computed(f)),
    # Meanings
    c.Adapter: lambda t, f: adapters.Adapted(t(f.subcon), f),
    c.StringEncoded: lambda t, f: adapters.Text(t(f.subcon), f),
    **dict.fromkeys([c.Enum, c.Mapping], lambda t, f: adapters.Named(t(f.subcon), f)),
    **dict.fromkeys([c.Hex, c.HexDump], lambda t, f: t(f.subcon)),
    c.FlagsEnum: lambda t, f: adapters.Flags(t(f.subcon), f),
    c.Validator: lambda t, f: adapters.Validated(t(f.subcon), f),
    c.Default: lambda t, f: adapters.Defaulted(t(f.subcon), f.value),
    c.RawCopy: lambda t, f: adapters.Copied(t(f.subcon)),
    c.Rebuild: lambda t, f: Derived(t(f.subcon), lambda context: evaluate(f.func, context)),
    c.Const: lambda t, f: Constant(t(f.subcon), f.value),
    c.Checksum: _checksum,
    # Structure
    **dict.fromkeys(
        [c.Struct, c.LazyStruct], lambda t, f: records.Struct(t.members(f), named_members(f))
    ),
    Tagged: lambda t, f: records.Struct(t.members(f), named_members(f)).but(is_rooted=False),
    c.Sequence: lambda t, f: records.Tuple(t.members(f), named_members(f)),
    c.FocusedSeq: _focused,
    **dict.fromkeys([c.Array, c.LazyArray], _array),
    c.GreedyRange: _greedy,
    c.RepeatUntil: _until,
    c.Switch: lambda t, f: t.fork(f, lambda: _switch(t, f)),
    c.Select: lambda t, f: t.fork(f, lambda: branches.Select([t(way) for way in f.subcons])),
    c.IfThenElse: _if,
    c.Union: lambda t, f: t.foreign(f, Union),
    # Extents
    c.Prefixed: _prefixed,
    c.FixedSized: lambda t, f: windows.Sized(t(f.subcon), t.size(f.length), b"\0"),
    c.Padded: lambda t, f: windows.PaddedNode(t(f.subcon), t.size(f.length), f.pattern),
    c.Aligned: lambda t, f: windows.Aligned(t(f.subcon), f.modulus, f.pattern),
    c.NullTerminated: _terminated,
    c.NullStripped: _stripped,
    c.OffsettedEnd: lambda t, f: windows.Shortened(t(f.subcon), f.endoffset),
    c.Peek: lambda t, f: pointers.PeekNode(t(f.subcon)),
    c.Pointer: _pointer,
    c.Seek: lambda t, f: leaves.SeekNode(f),
    # Other bytes
    **dict.fromkeys([c.Transformed, c.Restreamed], _transformed),
    **dict.fromkeys(
        [c.Compressed, c.CompressedLZ4], lambda t, f: recoded.Compressed(t(f.subcon), f)
    ),
    **dict.fromkeys(
        [c.Tunnel, c.ProcessXor, c.ProcessRotateLeft], lambda t, f: recoded.Recoded(t(f.subcon), f)
    ),
}
