"""Fields in a row: `Struct`, `FocusedSeq` and `Sequence`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby, repeat
from typing import Any

from construct import Container, ListContainer, StopFieldError

from ...errors import EncodeError, suggest
from ...fields import shapes
from ...fields.paths import ABSENT, FieldPath
from ...fields.shapes import Shape
from ..internals import HOLDS_NO_FIELD, OUTER, nested_context
from .adapters import AdapterNode, RawCopyNode
from .layouts import Layout
from .leaves import NumberNode, PassNode, SkipNode, StopNode, write_raw
from .lookups import EVERYTHING, Siblings
from .node import Node, WrapperNode, is_empty, is_unchanged, unseen_value, with_example
from .reader import Incomplete, Match, MessageReader, Mismatch, explain
from .values import view
from .writer import MessageWriter, Tolerance, UnnamedPath, refusal


@dataclass(eq=False)
class Member:
    name: str | None
    """As the grammar's own functions know it."""
    node: Node
    step: str | int | None
    """Its key or index among the fields; None if it has none."""
    is_spread: bool = False
    """Whether its own fields stand among those of its parent."""


class MembersNode(Node):
    """Members that are read in order, in a context of their own."""

    is_rooted = True
    """Whether it may be the root of those inside it."""
    takes_stop = True
    """Whether a `StopIf` ends this row, and not one around it."""

    def __init__(self, members: list[Member], constructs: Any) -> None:
        self.members = members
        self._constructs = constructs
        nodes = self.children()
        sizes = [node.size for node in nodes]
        self.size = None if None in sizes else sum(filter(None, sizes))
        self.needs_value = any(node.needs_value for node in nodes)
        with_bytes = [node for node in nodes if node.size != 0]
        self.is_open_ended = bool(with_bytes) and with_bytes[-1].is_open_ended

    def children(self) -> Sequence[Node]:
        return [member.node for member in self.members]

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = position = reader.position
        members, parts, keeps_matches = self.members, [], reader.keeps_matches
        has_context = not self._needs_no_context if keeps_matches else self._is_consulted
        if reader.progress and (self, start) in reader.progress:
            context, parts, reader.position = reader.progress.pop((self, start))
            members = members[len(parts) :]
        elif not has_context:
            context = {}
        elif self._is_self_contained and not keeps_matches:
            context = Siblings()
        else:
            context = self._context(context, reader)
        try:
            for member in members:
                position = reader.position
                part = member.node.read(reader, context)
                part.step = member.step
                if has_context and member.name:
                    context[member.name] = part.native
                parts.append(part)
        except StopFieldError:
            if not self.takes_stop:
                raise
            if reader.position > position:  # keep the bytes of the member that stopped it
                parts.append(Match(_STOPPED, reader, position, None, ABSENT))
        except Incomplete:
            if reader.progress is not None:
                reader.progress[self, start] = context, parts, position
            raise
        except Exception as error:
            raise Mismatch.of(error, position).within(member.step, parts) from None
        native, plain = self._gather(parts, self.is_watched or keeps_matches)
        return Match(self, reader, start, native, plain, parts)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        try:
            values = self._share(writer, value, path)
        except EncodeError:
            if write_raw(writer, value):
                return None
            raise
        parts = chain(old.parts if old else (), repeat(None))
        jobs = list(zip(self.members, values, parts, strict=False))
        context = {} if self._needs_no_context else self._context(context, writer.stream)
        if not self._needs_no_context:  # as in Construct, a Rebuild sees the fields after it too
            for member, item, part in jobs:
                if member.name:
                    context[member.name] = _foreseen(item, part)
        natives: list[Any] = []
        for member, item, part in jobs:
            try:
                native = _write_member(writer, member, item, part, context, path)
            except StopFieldError:
                if not self.takes_stop:
                    raise
                for unsent in jobs[len(natives) :]:
                    _leave_out(writer, *unsent, path)
                break
            if member.name:
                context[member.name] = native
            natives.append(native)
        return self._native(natives)

    def outline(self) -> Node:
        """Only the members that a later one looks at are read in full."""
        members, wanted = list(self.members), set[FieldPath]()
        for index, member in reversed(list(enumerate(members))):
            if not _paths_into(member, wanted):
                members[index] = replace(member, node=member.node.outline())
            wanted |= members[index].node.looks_at()
        if not any(node.consults for member in members for node in member.node.descendants()):
            return _in_turn([member.node for member in members])
        outline = _OutlineNode(members, self._constructs)
        outline.is_rooted, outline.takes_stop = self.is_rooted, self.takes_stop
        return outline

    def looks_at(self) -> set[FieldPath]:
        """Its members have a context of their own, and only some paths lead out of it."""
        paths = set()
        for path in self._lookups:
            if path[:1] == (OUTER,):
                paths.add(path[1:])
            if path == EVERYTHING or path[0] in HOLDS_NO_FIELD or not self.is_rooted:
                paths.add(path)
        return paths

    def unwatched(self) -> Sequence[Node]:
        """Of a `RawCopy`, a checksum looks only at the bytes."""
        nodes = []
        for member, paths in zip(self.members, self._seen, strict=True):
            is_copy = isinstance(member.node, RawCopyNode)
            if all(is_copy and path[1:] == ("data",) for path in paths):
                nodes.append(member.node)
        return nodes

    @cached_property
    def _seen(self) -> list[list[FieldPath]]:
        """For each member, the paths by which later ones may look at it."""
        seen, wanted = [], set[FieldPath]()
        for member in reversed(self.members):
            seen.append(_paths_into(member, wanted))
            wanted |= member.node.looks_at()
        return seen[::-1]

    @cached_property
    def _lookups(self) -> set[FieldPath]:
        return {path for node in self.children() for path in node.looks_at()}

    @cached_property
    def _is_consulted(self) -> bool:
        return bool(self._lookups)

    @cached_property
    def _is_self_contained(self) -> bool:
        return not self.looks_at()

    @cached_property
    def _needs_no_context(self) -> bool:
        """Whether no member looks at the context, which costs more to make than most to read."""
        return all(node.stands_alone for node in self.children())

    def _context(self, outer: Any, stream: Any) -> Any:
        return nested_context(outer, self._constructs, stream, is_rooted=self.is_rooted)

    def _gather(self, parts: list[Match], needs_native: bool) -> tuple[Any, Any]:
        """The native and the plain value."""
        return None, ABSENT

    def _share(self, writer: MessageWriter, value: Any, path: FieldPath) -> list[Any]:
        """Each member's part of `value`."""
        raise NotImplementedError

    def _native(self, natives: list[Any]) -> Any:
        raise NotImplementedError


_UNSEEN = object()
_STOPPED = PassNode()


def _paths_into(member: Member, paths: set[FieldPath]) -> list[FieldPath]:
    return [path for path in paths if path == EVERYTHING or path[0] == member.name]


def _foreseen(item: Any, old: Match | None) -> Any:
    """The native value of a member that is not written yet."""
    if old and (item is _UNSEEN or item is old.plain or item == old.plain):
        return old.native
    return None if item is _UNSEEN else view(item)


def _write_member(
    writer: MessageWriter,
    member: Member,
    item: Any,
    old: Match | None,
    context: Any,
    path: FieldPath,
) -> Any:
    if old and old.node is _STOPPED:
        writer.put(old.raw())
        raise StopFieldError
    if member.step is not None:
        path = (*path, member.step)
    if item is _UNSEEN:
        item, path = unseen_value(member.node, old), UnnamedPath(path)
    if item is ABSENT and writer.force and member.node.needs_value:
        return None
    try:
        return member.node.write(writer, item, old, context, path)
    except (EncodeError, StopFieldError):
        raise
    except Exception as error:
        if not (writer.force and old and is_unchanged(item, old)):
            raise refusal(path, f"cannot be built: {explain(error)}") from None
        writer.put(old.raw())  # what it depends on was forced into nonsense
        return old.native


def _leave_out(
    writer: MessageWriter, member: Member, item: Any, old: Match | None, path: FieldPath
) -> None:
    """A field after a `StopIf` may vanish, unless it was given a value that would be lost."""
    if member.step is not None and (is_empty(item) or is_unchanged(item, old)):
        writer.tolerate((*path, member.step), Tolerance.RECOMPUTED)


class _OutlineNode(MembersNode):
    def outline(self) -> Node:
        return self


class _FlatOutlineNode(_OutlineNode):
    """Members that never look at one another, and so need no context."""

    def _context(self, outer: Any, stream: Any) -> Any:
        return outer


def _in_turn(nodes: list[Node]) -> Node:
    steps: list[Node] = []
    for node in nodes:
        for step in node.children() if isinstance(node, _FlatOutlineNode) else [node]:
            if steps and type(steps[-1]) is SkipNode and type(step) in (SkipNode, PassNode):
                step = SkipNode((steps.pop().size or 0) + (step.size or 0))
            steps.append(step)
    return (
        steps[0]
        if len(steps) == 1
        else _FlatOutlineNode([Member(None, step, None) for step in steps], None)
    )


@dataclass(eq=False, repr=False)
class _StructShape(shapes.Record):
    def example(self) -> Any:
        fields = self.fields
        return {key: value for key, value in super().example().items() if not fields[key].derived}


class StructNode(MembersNode):
    """A field that has no value, as after a false `If`, is left out."""

    def read(self, reader: MessageReader, context: Any) -> Match:
        if self.is_watched or reader.keeps_matches:
            return super().read(reader, context)
        return self._with_runs(reader, context)

    def fields_in_order(self) -> Sequence[tuple[Any, Node]]:
        return [(... if each.is_spread else each.step, each.node) for each in self.members]

    @cached_property
    def _with_runs(self) -> Callable[[MessageReader, Any], Match]:
        """Reads the plain value. Fixed fields that no later member looks at are cut in runs."""
        seen = dict(zip(self.members, self._seen, strict=True))

        def can_be_cut(member: Member) -> bool:
            return not seen[member] and Layout.of(self._row_of([member])) is not None

        members: list[Member] = []
        for is_fixed, group in groupby(self.members, can_be_cut):
            row = self._row_of(list(group))
            is_one_number = len(row.members) == 1 and type(row.members[0].node) is NumberNode
            layout = Layout.of(row) if is_fixed and not is_one_number else None
            if layout is None:
                members += row.members
            elif len(row.members) == len(self.members):
                return _RunNode(row, layout).read
            else:
                members.append(Member("_run", _RunNode(row, layout), None, is_spread=True))
        return self._row_of(members).read

    def _row_of(self, members: list[Member]) -> "_RowNode":
        members = [replace(member, node=member.node.for_reading()) for member in members]
        row = _RowNode(members, self._constructs)
        row.is_rooted = self.is_rooted
        return row

    def describe(self) -> Shape | None:
        fields: dict[str, Shape] = {}
        may_stop = False
        for member in self.members:
            may_stop |= isinstance(member.node, StopNode)
            if member.name and (shape := member.node.shape()):
                own = {str(member.step): shape}
                inner = getattr(shape, "fields", {}) if member.is_spread else own
                for field in inner.values():
                    field.optional |= may_stop
                    field.secret |= shape.secret
                fields |= inner
        return _StructShape(fields)

    def spread(self, member: Member) -> None:
        """Let the fields of `member` stand among this struct's, unless a name would clash."""
        inner = struct_in(member.node)
        others = {key for each in self.members if each is not member for key in _keys(each)}
        if inner and member.name and not (inner.keys & others):
            member.is_spread, member.step = True, None
            vars(self).pop("keys", None)

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(key for member in self.members for key in _keys(member))

    @cached_property
    def _named(self) -> list[tuple[int, str, Any]]:
        numbered = enumerate(self.members)
        return [(index, each.name, each.step) for index, each in numbered if each.name]

    def _gather(self, parts: list[Match], needs_native: bool) -> tuple[Any, Any]:
        native = Container() if needs_native else None  # it costs more than most reading does
        plain: dict[str, Any] = {}
        for index, name, key in self._named:
            if index >= len(parts):
                break
            part = parts[index]
            if native is not None:
                native[name] = part.native
            if key is None:
                plain.update(part.plain)
            elif part.plain is not ABSENT:
                plain[key] = part.plain
        return native, plain

    def _share(self, writer: MessageWriter, value: Any, path: FieldPath) -> list[Any]:
        if (value is ABSENT or value is None) and not (self.needs_value or writer.force):
            writer.tolerate(path, Tolerance.RECOMPUTED)
            value = {}
        if not isinstance(value, dict):
            raise refusal(path, "is missing" if value is ABSENT else "should be a record")
        if not (writer.force or writer.is_adapted or self.keys.issuperset(value)):
            key = next(key for key in value if key not in self.keys)
            raise refusal((*path, key), f"is not a field; {suggest(str(key), sorted(self.keys))}")
        return [_share_of(member, value) for member in self.members]

    def _native(self, natives: list[Any]) -> Any:
        pairs = zip(self.members, natives, strict=False)
        return Container({member.name: native for member, native in pairs if member.name})


class _RowNode(StructNode):
    """Some of a struct's members, read in turn for their plain values."""

    is_watched = False
    read = MembersNode.read


class _RunNode(WrapperNode):
    """A row of fixed fields. It reads the row itself only when `layout` has no answer."""

    def __init__(self, row: Node, layout: Layout) -> None:
        super().__init__(row)
        self._layout = layout

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        end = start + self._layout.size
        if end <= reader.end:
            try:
                plain = self._layout.read(reader.data, start)
            except Mismatch:
                pass
            else:
                reader.position = end
                reader.elements += self._layout.elements
                return Match(self, reader, start, None, plain)
        return self.inner.read(reader, context)


def _keys(member: Member) -> frozenset[str]:
    inner = struct_in(member.node) if member.is_spread else None
    return inner.keys if inner else frozenset([str(member.step)] if member.name else [])


def _share_of(member: Member, fields: dict[str, Any]) -> Any:
    if member.is_spread:
        return {key: fields[key] for key in _keys(member) if key in fields}
    return fields.get(str(member.step), ABSENT) if member.name else _UNSEEN


class FocusedNode(MembersNode):
    """Has the value of one member. The others are constants, counts and the like."""

    takes_stop = False

    def __init__(self, members: list[Member], constructs: Any, name: str) -> None:
        super().__init__([replace(member, step=None) for member in members], constructs)
        self._index = [member.name for member in members].index(name)
        self.inner = members[self._index].node

    def describe(self) -> Shape | None:
        return self.inner.shape()

    def _gather(self, parts: list[Match], needs_native: bool) -> tuple[Any, Any]:
        part = parts[self._index]
        return part.native, part.plain

    def _share(self, writer: MessageWriter, value: Any, path: FieldPath) -> list[Any]:
        return [value if index == self._index else _UNSEEN for index in range(len(self.members))]

    def _native(self, natives: list[Any]) -> Any:
        return natives[self._index]


class SequenceNode(MembersNode):
    def __init__(self, members: list[Member], constructs: Any) -> None:
        numbered = [replace(member, step=index) for index, member in enumerate(members)]
        super().__init__(numbered, constructs)

    def describe(self) -> Shape | None:
        nodes = self.children()
        secret = any(shape.holds_secret() for node in nodes if (shape := node.shape()))
        stops = (index for index, node in enumerate(nodes) if isinstance(node, StopNode))
        shape = shapes.ListOf(shortest=next(stops, len(nodes)), longest=len(nodes), secret=secret)
        found = [node.shape() for node in nodes]
        return with_example(shape, [each and each.example() for each in found])

    def _gather(self, parts: list[Match], needs_native: bool) -> tuple[Any, Any]:
        parts = [part for part in parts if part.node is not _STOPPED]
        plains = [None if part.plain is ABSENT else part.plain for part in parts]
        return ListContainer(part.native for part in parts), plains

    def _share(self, writer: MessageWriter, value: Any, path: FieldPath) -> list[Any]:
        count = len(self.members)
        if not isinstance(value, list) or (len(value) > count and not writer.force):
            raise refusal(path, f"should be a list of {count}")
        return [*value, *[ABSENT] * count][:count]

    def _native(self, natives: list[Any]) -> Any:
        return ListContainer(natives)


def struct_in(node: Node) -> StructNode | None:
    """The struct whose fields are the value of `node`, if they always are."""
    while isinstance(node, WrapperNode | FocusedNode) and not isinstance(node, AdapterNode):
        node = node.inner
    return node if isinstance(node, StructNode) else None
