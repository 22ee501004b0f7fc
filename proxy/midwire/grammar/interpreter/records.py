"""Fields in a row: `Struct`, `FocusedSeq` and `Sequence`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from construct import Container, ListContainer, StopFieldError

from ...errors import EncodeError, suggest
from ...fields import shapes
from ...fields.paths import ABSENT, FieldPath
from ...fields.shapes import Shape
from .adapters import Adapted
from .leaves import Nothing, Skip, Stop, write_raw
from .node import Node, Wrapper, is_unchanged, unseen_value
from .reader import Incomplete, Misfit, Piece, Reader, explain
from .values import native_like
from .writer import Writer, refusal


@dataclass(eq=False)
class Member:
    name: str | None
    """As the grammar's own functions know it."""
    node: Node
    step: str | int | None
    """Its key or index among the fields; None if it has none."""
    is_spread: bool = False
    """Whether its own fields stand among those of its parent."""


class Row(Node):
    """Members that are read in order, in a context of their own."""

    is_rooted = True
    """Whether it may be the `_root` of those inside it."""

    def __init__(self, members: list[Member], subcons: Any) -> None:
        self.members = members
        self._subcons = subcons
        nodes = self.children()
        sizes = [node.size for node in nodes]
        self.size = None if None in sizes else sum(filter(None, sizes))
        self.needs_value = any(node.needs_value for node in nodes)
        self.is_open_ended = [False, *(n.is_open_ended for n in nodes if n.size != 0)][-1]

    def children(self) -> Sequence[Node]:
        return [member.node for member in self.members]

    def read(self, reader: Reader, context: Any) -> Piece:
        start = position = reader.position
        members, parts = self.members, []
        if reader.progress and (self, start) in reader.progress:
            context, parts, reader.position = reader.progress.pop((self, start))
            members = members[len(parts) :]
        elif self._is_unwatched:
            context = {"_params": None, "_parsing": True, "_building": False}
        else:
            context = self._context(context, reader)
        try:
            for member in members:
                position = reader.position
                part = member.node.read(reader, context)
                part.step = member.step
                context[member.name] = part.native
                parts.append(part)
        except StopFieldError:
            pass
        except Incomplete:
            if reader.progress is not None:
                reader.progress[self, start] = context, parts, position
            raise
        except Exception as error:
            raise Misfit.of(error, position).within(member.step, parts) from None
        native, plain = self._gather(parts)
        return Piece(self, reader, start, native, plain, parts)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        try:
            values = self._share(value, writer.force, path)
        except EncodeError:
            if write_raw(writer, value):
                return None
            raise
        context = self._context(context, writer.stream)
        parts: list[Piece | None] = [*(old.parts if old else ()), *[None] * len(values)]
        # As in Construct, a Rebuild sees the fields after it too.
        for member, item, part in zip(self.members, values, parts, strict=False):
            if self.stands_alone or item is _UNSEEN:
                context[member.name] = part and part.native if item is _UNSEEN else item
            else:
                is_kept = part and item == part.plain
                context[member.name] = part.native if part and is_kept else _foreseen(writer, item)
        natives = []
        for member, item, part in zip(self.members, values, parts, strict=False):
            place = path if member.step is None else (*path, member.step)
            if item is _UNSEEN:
                item = unseen_value(member.node, part)
            try:
                is_left_out = item is ABSENT and writer.force and member.node.needs_value
                write = _write_nothing if is_left_out else member.node.write
                native = write(writer, item, part, context, place)
            except StopFieldError:
                break
            except EncodeError:
                raise
            except Exception as error:
                if not (writer.force and part and is_unchanged(item, part)):
                    raise refusal(place, f"cannot be built: {explain(error)}") from None
                writer.put(part.raw())  # what it depends on was forced into nonsense
                native = part.native
            context[member.name] = native
            natives.append(native)
        return self._native(natives)

    def outline(self) -> Node:
        """Members are read in full up to the last one that looks back at them."""
        members = list(self.members)
        for index in reversed(range(len(members))):
            members[index] = replace(members[index], node=members[index].node.outline())
            if any(node.consults for node in members[index].node.descendants()):
                return _Outline(members, self._subcons)
        return _in_turn([member.node for member in members])

    @cached_property
    def _is_unwatched(self) -> bool:
        """Whether no member looks at the context, which costs more to make than most to read."""
        return all(node.stands_alone for node in self.children())

    def _context(self, outer: Any, stream: Any) -> Any:
        context = Container(
            _=outer,
            _params=outer["_params"],
            _parsing=outer["_parsing"],
            _building=outer["_building"],
            _sizing=False,
            _subcons=self._subcons,
            _io=stream,
            _index=outer.get("_index"),
        )
        if self.is_rooted:
            context["_root"] = outer.get("_root", context)
        return context

    def _gather(self, parts: list[Piece]) -> tuple[Any, Any]:
        """The native and the plain value."""
        return None, None

    def _share(self, value: Any, force: bool, path: FieldPath) -> list[Any]:
        """Each member's part of `value`."""
        raise NotImplementedError

    def _native(self, natives: list[Any]) -> Any:
        raise NotImplementedError


_UNSEEN = object()
_write_nothing = Nothing().write


def _foreseen(writer: Writer, value: Any) -> Any:
    """A list may be long, so it is converted once for all the structs around it."""
    if isinstance(value, dict):
        return Container({key: _foreseen(writer, item) for key, item in value.items()})
    if not isinstance(value, list):
        return native_like(value)
    if id(value) not in writer.memory:
        writer.memory[id(value)] = value, native_like(value)
    return writer.memory[id(value)][1]


class _Outline(Row):
    def outline(self) -> Node:
        return self


class _Steps(_Outline):
    """Members that never look at one another, and so need no context."""

    def _context(self, outer: Any, stream: Any) -> Any:
        return outer


def _in_turn(nodes: list[Node]) -> Node:
    steps: list[Node] = []
    for node in nodes:
        for step in node.children() if isinstance(node, _Steps) else [node]:
            if steps and type(steps[-1]) is Skip and type(step) in (Skip, Nothing):
                step = Skip((steps.pop().size or 0) + (step.size or 0))
            steps.append(step)
    return (
        steps[0] if len(steps) == 1 else _Steps([Member(None, step, None) for step in steps], None)
    )


@dataclass(eq=False, repr=False)
class _Fields(shapes.Record):
    def example(self) -> Any:
        fields = self.fields
        return {key: value for key, value in super().example().items() if not fields[key].derived}


class Struct(Row):
    """A field whose value is None, as after a false `If`, is left out."""

    def describe(self) -> Shape | None:
        fields: dict[str, Shape] = {}
        may_stop = False
        for member in self.members:
            may_stop |= isinstance(member.node, Stop)
            if member.name and (shape := member.node.shape()):
                own = {str(member.step): shape}
                inner = getattr(shape, "fields", {}) if member.is_spread else own
                for field in inner.values():
                    field.optional |= may_stop
                    field.secret |= shape.secret
                fields |= inner
        return _Fields(fields)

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

    def _gather(self, parts: list[Piece]) -> tuple[Any, Any]:
        native, plain = Container(), {}
        for index, name, key in self._named:
            if index >= len(parts):
                break
            part = parts[index]
            native[name] = part.native
            if key is None:
                plain.update(part.plain)
            elif part.plain is not None:
                plain[key] = part.plain
        return native, plain

    def _share(self, value: Any, force: bool, path: FieldPath) -> list[Any]:
        if value is ABSENT and not (self.needs_value or force):
            value = {}
        if not isinstance(value, dict):
            raise refusal(path, "is missing" if value is ABSENT else "should be a record")
        for key in () if force else value.keys() - self.keys:
            raise refusal((*path, key), f"is not a field; {suggest(str(key), sorted(self.keys))}")
        return [_share_of(member, value) for member in self.members]

    def _native(self, natives: list[Any]) -> Any:
        pairs = zip(self.members, natives, strict=False)
        return Container({member.name: native for member, native in pairs if member.name})


def _keys(member: Member) -> frozenset[str]:
    inner = struct_in(member.node) if member.is_spread else None
    return inner.keys if inner else frozenset([str(member.step)] if member.name else [])


def _share_of(member: Member, fields: dict[str, Any]) -> Any:
    if member.is_spread:
        return {key: fields[key] for key in _keys(member) if key in fields}
    return fields.get(str(member.step), ABSENT) if member.name else _UNSEEN


class Focused(Row):
    """Has the value of one member. The others are constants, counts and the like."""

    def __init__(self, members: list[Member], subcons: Any, name: str) -> None:
        super().__init__([replace(member, step=None) for member in members], subcons)
        self._index = [member.name for member in members].index(name)
        self.inner = members[self._index].node

    def describe(self) -> Shape | None:
        return self.inner.shape()

    def _gather(self, parts: list[Piece]) -> tuple[Any, Any]:
        return parts[self._index].native, parts[self._index].plain

    def _share(self, value: Any, force: bool, path: FieldPath) -> list[Any]:
        return [value if index == self._index else _UNSEEN for index in range(len(self.members))]

    def _native(self, natives: list[Any]) -> Any:
        return natives[self._index]


class Tuple(Row):
    def __init__(self, members: list[Member], subcons: Any) -> None:
        numbered = [replace(member, step=index) for index, member in enumerate(members)]
        super().__init__(numbered, subcons)

    def describe(self) -> Shape | None:
        secret = any(shape.holds_secret() for node in self.children() if (shape := node.shape()))
        return shapes.ListOf(shortest=len(self.members), longest=len(self.members), secret=secret)

    def _gather(self, parts: list[Piece]) -> tuple[Any, Any]:
        return ListContainer(part.native for part in parts), [part.plain for part in parts]

    def _share(self, value: Any, force: bool, path: FieldPath) -> list[Any]:
        count = len(self.members)
        if not isinstance(value, list) or not (force or len(value) == count):
            raise refusal(path, f"should be a list of {count}")
        return [*value, *[ABSENT] * count][:count]

    def _native(self, natives: list[Any]) -> Any:
        return ListContainer(natives)


def struct_in(node: Node) -> Struct | None:
    """The struct whose fields are the value of `node`, if they always are."""
    while isinstance(node, Wrapper | Focused) and not isinstance(node, Adapted):
        node = node.inner
    return node if isinstance(node, Struct) else None
