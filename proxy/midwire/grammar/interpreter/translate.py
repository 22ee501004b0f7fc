"""From a construct to its node."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import chain, count
from typing import Any

import construct as c
from construct.lib import bytes2bits

from ...fields import shapes
from .. import internals
from ..format import Format
from ..internals import evaluate, named_members
from . import adapters, choices, leaves, lists, pointers, recoded, records, windows
from .derived import ConstNode, DerivedNode, VerifiedNode
from .foreign import ForeignNode, UnionNode
from .formats import FormatNode
from .node import Node
from .scope import Scope

_MOST_LAZY = 8
_HINTS_AT_A_SECRET = re.compile("pass|pwd|secret|token|key|auth|cred|cookie|session", re.IGNORECASE)
"""Only decides that a struct with no name gets one. What is hidden is not decided here."""


class Secret(c.Subconstruct):  # type: ignore[misc]
    """Marks a field to be hidden in logs, captures and the inspector: `"pin" / Secret(Int32ub)`."""

    def __init__(self, subcon: Any) -> None:
        super().__init__(subcon)
        self.name = subcon.name


class Tagged(c.Struct):  # type: ignore[misc]
    """What `define` puts around a table's structs, each of which is still its own `_root`."""


Replacer = Callable[["Translator", Any], Node]


class Translator:
    """Choices are numbered as they are met, and `replace` may stand in for one of them."""

    def __init__(
        self,
        secrets: Collection[str] = (),
        replace: tuple[int, Replacer] | None = None,
        substitutes: Mapping[Any, Any] | None = None,
    ) -> None:
        self._substitutes = substitutes or {}
        """Constructs to translate in place of others, as a phase's case in place of its Switch."""
        self.scope = Scope(None, [], is_rooted=False)
        self.choices: dict[Node, int] = {}
        self.tags: dict[Node, records.Member | None] = {}
        """The member whose value picks each choice's branch, if it is as simple as that."""
        self.names: set[str] = set()
        self._secrets = secrets
        self._replace = replace
        self._choices_met = 0
        self._open: dict[int, list[choices.RecursionNode]] = {}
        self._lazy = 0
        self._holders: list[Any] = []
        """The foreign constructs that are being searched for secrets."""

    def __call__(self, field: Any) -> Node:
        inside = self._open[id(field)] = list[choices.RecursionNode]()
        try:
            node = self._node(field)
        finally:
            self._open.pop(id(field), None)
        for recursion in inside:
            recursion.target = node
        node.doc = " ".join(field.docs.split()) or node.doc
        is_inherited = isinstance(field, c.Renamed) and field.parsed is field.subcon.parsed
        return adapters.HookNode(node, field.parsed) if field.parsed and not is_inherited else node

    def _node(self, field: Any) -> Node:
        """A subclass counts as its base only while it reads and builds in the same way."""
        if isinstance(field, Format):
            self.names.update(getattr(field.shape, "fields", ()))
            return FormatNode(field, self._secrets)
        if field in self._substitutes:
            return self(self._substitutes[field])
        for base in type(field).__mro__:
            if base in _RULES and internals.behaves_as(type(field), base):
                return _RULES[base](self, field)
        return self.foreign(field)

    def foreign(self, field: Any, kind: type[ForeignNode] = ForeignNode) -> Node:
        """It has no fields of its own to hide, so it is secret if any construct in it is."""
        inner = Translator(self._secrets)
        inner._holders, inner._lazy = [*self._holders, field], self._lazy
        parts = set(_constructs_in(vars(field))) - set(inner._holders)
        found = [inner(each).shape() for each in parts]
        names = {each.name for each in parts if each.name}
        self.names |= inner.names | names
        is_named_secret = not names.isdisjoint(self._secrets)
        return kind(field, is_named_secret or any(shape.holds_secret() for shape in found if shape))

    def members(self, field: Any) -> list[records.Member]:
        outer = self.scope
        self.scope = Scope(outer, [], is_rooted=not isinstance(field, Tagged))
        for each in field.subcons:
            node, name = self(each), each.name
            if name:
                self.names.add(name)
                node.secret |= name in self._secrets
            elif _may_hold_secret(node):
                name = "unnamed"  # only a field can be hidden
            key = name and _free_key(name, self.scope.members)
            self.scope.members.append(records.Member(name, node, key))
        members, self.scope = self.scope.members, outer
        return members

    def size(self, expression: Any) -> Any:
        if callable(expression):
            self.scope.derive_size(expression)
        return expression

    def choice(self, field: Any, plain_choice: Callable[[], choices.ChoiceNode]) -> Node:
        number, self._choices_met = self._choices_met, self._choices_met + 1
        if self._replace and self._replace[0] == number:
            return self._replace[1](self, field)
        choice = plain_choice()
        choice.construct, self.choices[choice] = field, number
        self.tags[choice] = self.scope.member(getattr(field, "keyfunc", None))
        return choice

    def lazy(self, field: Any) -> Node:
        target = field.subconfunc()
        if self._lazy and id(target) in self._open:
            self._open[id(target)].append(recursion := choices.RecursionNode())
            return recursion
        if self._lazy >= _MOST_LAZY:
            return ForeignNode(field)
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


def _may_hold_secret(node: Node) -> bool:
    members = [member for each in node.descendants() for member in getattr(each, "members", ())]
    is_marked = any(each.secret for each in node.descendants())
    return is_marked or any(_HINTS_AT_A_SECRET.search(member.name or "") for member in members)


def _secret(node: Node) -> Node:
    node.secret = True
    return node


def _integer(translate: Translator, field: Any, bits: int) -> Node:
    if callable(field.length) or callable(field.swapped) or field.length < 1:
        return leaves.LeafNode(field, shapes.Integer()).but(consults=True)
    if bits == 8:
        return leaves.IntegerNode(field)
    if field.swapped:
        return leaves.LeafNode(field, leaves.integer(field.length, field.signed), field.length)
    return leaves.BitFieldNode(field)


def _array(translate: Translator, field: Any) -> Node:
    if getattr(field, "discard", False):
        return translate.foreign(field)
    return lists.ArrayNode(translate(field.subcon), translate.size(field.count))


def _greedy(translate: Translator, field: Any) -> Node:
    return (
        translate.foreign(field)
        if field.discard
        else lists.GreedyRangeNode(translate(field.subcon))
    )


def _until(translate: Translator, field: Any) -> Node:
    if field.discard or not callable(field.predicate):
        return translate.foreign(field)
    return lists.RepeatUntilNode(translate(field.subcon), field.predicate)


def _pointer(translate: Translator, field: Any) -> Node:
    if field.stream is not None and not internals.is_outer_stream(field.stream):
        return translate.foreign(field)
    inner = translate(field.subcon)
    return pointers.PointerNode(inner, field.offset, leaves_window=field.stream is not None)


def _stripped(translate: Translator, field: Any) -> Node:
    if len(set(field.pad)) != 1:
        return translate.foreign(field)
    return windows.StrippedNode(translate(field.subcon), field.pad)


def _switch(translate: Translator, field: Any) -> choices.ChoiceNode:
    cases = {key: translate(case) for key, case in field.cases.items()}
    key = field.keyfunc if callable(field.keyfunc) else lambda context: field.keyfunc
    return choices.SwitchNode(key, cases, translate(field.default))


def _if(translate: Translator, field: Any) -> Node:
    branches = {True: translate(field.thensubcon), False: translate(field.elsesubcon)}
    choice = choices.SwitchNode(
        lambda context: bool(evaluate(field.condfunc, context)), branches, branches[False]
    )
    choice.branches, choice.question = list(branches.values()), field.condfunc
    return choice


def _prefixed(translate: Translator, field: Any) -> Node:
    adjust = -field.lengthfield.sizeof() if field.includelength else 0
    prefix = translate(field.lengthfield)
    return windows.PrefixedNode(translate(field.subcon), prefix, adjust)


def _terminated(translate: Translator, field: Any) -> Node:
    """Only NULs are characters of a wide encoding. Construct would miss a CRLF at an odd place."""
    if not field.term or (field.include and not field.consume):
        return translate.foreign(field)
    unit = 1 if any(field.term) else len(field.term)
    node = windows.TerminatedNode(translate(field.subcon), field.term, unit, required=field.require)
    if field.include or not field.consume:
        return node.but(is_included=field.include, is_consumed=field.consume, is_canonical=False)
    return node


def _transformed(translate: Translator, field: Any) -> Node:
    if getattr(field, "decodefunc", getattr(field, "decoder", None)) is bytes2bits:
        return recoded.BitwiseNode(translate(field.subcon), field)
    if isinstance(field, c.Restreamed):
        return translate.foreign(field)
    return recoded.RecodedNode(translate(field.subcon), field, field.decodeamount)


def _focused(translate: Translator, field: Any) -> Node:
    if callable(field.parsebuildfrom):
        return translate.foreign(field)
    node = records.FocusedNode(translate.members(field), named_members(field), field.parsebuildfrom)
    if internals.is_prefixed_array(field):  # its two members look only at each other
        node.stands_alone = all(each.children()[0].stands_alone for each in node.children())
    return node


def _checksum(translate: Translator, field: Any) -> Node:
    inner = translate(field.checksumfield)
    node = VerifiedNode(inner, lambda context: field.hashfunc(field.bytesfunc(context)))
    node.question = field.bytesfunc
    return node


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
    c.FormatField: lambda t, f: leaves.NumberNode(f),
    c.BytesInteger: lambda t, f: _integer(t, f, 8),
    c.BitsInteger: lambda t, f: _integer(t, f, 1),
    type(c.VarInt): lambda t, f: leaves.VarIntNode(f, shapes.Integer(0)),
    type(c.ZigZag): lambda t, f: leaves.VarIntNode(f, shapes.Integer()),
    type(c.Flag): lambda t, f: leaves.FlagNode(),
    type(c.GreedyBytes): lambda t, f: leaves.GreedyBytesNode(),
    c.Bytes: lambda t, f: windows.SizedNode(leaves.GreedyBytesNode(), t.size(f.length), None),
    type(c.Pass): lambda t, f: leaves.PassNode(),
    type(c.Terminated): lambda t, f: leaves.EndNode(),
    type(c.Error): lambda t, f: leaves.ErrorNode("the grammar says Error here", final=True),
    c.Check: lambda t, f: leaves.CheckNode(f.func),
    c.StopIf: lambda t, f: leaves.StopNode(f.condfunc),
    **dict.fromkeys([c.Computed, type(c.Tell), type(c.Index)], lambda t, f: leaves.ComputedNode(f)),
    # Meanings
    c.Adapter: lambda t, f: adapters.AdapterNode(t(f.subcon), f),
    c.StringEncoded: lambda t, f: adapters.StringNode(t(f.subcon), f),
    **dict.fromkeys([c.Enum, c.Mapping], lambda t, f: adapters.EnumNode(t(f.subcon), f)),
    **dict.fromkeys([c.Hex, c.HexDump], lambda t, f: t(f.subcon)),
    c.FlagsEnum: lambda t, f: adapters.FlagsNode(t(f.subcon), f),
    c.Validator: lambda t, f: adapters.ValidatorNode(t(f.subcon), f),
    c.Default: lambda t, f: adapters.DefaultNode(t(f.subcon), f.value),
    c.RawCopy: lambda t, f: adapters.RawCopyNode(t(f.subcon)),
    c.Rebuild: lambda t, f: DerivedNode(t(f.subcon), lambda context: evaluate(f.func, context)),
    c.Const: lambda t, f: ConstNode(t(f.subcon), f.value),
    c.Checksum: _checksum,
    # Structure
    **dict.fromkeys(
        [c.Struct, c.LazyStruct], lambda t, f: records.StructNode(t.members(f), named_members(f))
    ),
    Tagged: lambda t, f: records.StructNode(t.members(f), named_members(f)).but(is_rooted=False),
    c.Sequence: lambda t, f: records.SequenceNode(t.members(f), named_members(f)),
    c.FocusedSeq: _focused,
    **dict.fromkeys([c.Array, c.LazyArray], _array),
    c.GreedyRange: _greedy,
    c.RepeatUntil: _until,
    c.Switch: lambda t, f: t.choice(f, lambda: _switch(t, f)),
    c.Select: lambda t, f: t.choice(
        f, lambda: choices.SelectNode([t(branch) for branch in f.subcons])
    ),
    c.IfThenElse: _if,
    c.Union: lambda t, f: t.foreign(f, UnionNode),
    # Extents
    c.Prefixed: _prefixed,
    c.FixedSized: lambda t, f: windows.SizedNode(t(f.subcon), t.size(f.length), b"\0"),
    c.Padded: lambda t, f: windows.PaddedNode(t(f.subcon), t.size(f.length), f.pattern),
    c.Aligned: lambda t, f: windows.AlignedNode(t(f.subcon), f.modulus, f.pattern),
    c.NullTerminated: _terminated,
    c.NullStripped: _stripped,
    c.OffsettedEnd: lambda t, f: windows.OffsettedEndNode(t(f.subcon), f.endoffset),
    c.Peek: lambda t, f: pointers.PeekNode(t(f.subcon)),
    c.Pointer: _pointer,
    c.Seek: lambda t, f: leaves.SeekNode(f),
    # Other bytes
    **dict.fromkeys([c.Transformed, c.Restreamed], _transformed),
    **dict.fromkeys(
        [c.Compressed, c.CompressedLZ4], lambda t, f: recoded.CompressedNode(t(f.subcon), f)
    ),
    **dict.fromkeys(
        [c.Tunnel, c.ProcessXor, c.ProcessRotateLeft],
        lambda t, f: recoded.RecodedNode(t(f.subcon), f),
    ),
}
