"""Alternatives: `Switch`, `IfThenElse`, `Select` and `LazyBound`."""

from collections.abc import Callable, Sequence
from typing import Any

from ...errors import EncodeError
from ...fields.paths import ABSENT, FieldPath, same
from ...fields.shapes import Either, Shape
from .derived import ConstNode
from .node import Node, inside, is_empty, is_unchanged
from .reader import Incomplete, Match, MessageReader, Mismatch, Reached, Severity
from .writer import MessageWriter, Tolerance, refusal

MAX_DEPTH = 64


class _BranchMatch(Match):
    __slots__ = ("branch",)
    branch: Node


def _branch_of(old: Match | None) -> Node | None:
    return old.branch if isinstance(old, _BranchMatch) else None


class ChoiceNode(Node):
    construct: Any = None

    def __init__(self, branches: Sequence[Node]) -> None:
        self.branches = branches
        self.needs_value = all(branch.needs_value for branch in branches)

    def children(self) -> Sequence[Node]:
        return self.branches

    def describe(self) -> Shape | None:
        found = [branch.shape() for branch in self.branches]
        options = list(filter(None, found))
        if not options:
            return None
        shape = options[0] if len(options) == 1 else Either(options)
        shape.optional |= None in found
        return shape

    def unwatched(self) -> Sequence[Node]:
        return self.branches

    def _take(self, branch: Node, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        part = branch.read(reader, context)
        if not reader.keeps_matches:
            return part
        match = _BranchMatch(self, reader, start, part.native, part.plain, [part])
        match.branch = branch
        return match


class SwitchNode(ChoiceNode):
    consults = True

    def __init__(self, key: Callable[[Any], Any], cases: dict[Any, Node], default: Node) -> None:
        super().__init__([*cases.values(), default])
        self.key, self.cases, self.default = key, cases, default
        self.question = key
        self.is_open_ended = any(case.is_open_ended for case in cases.values())

    def read(self, reader: MessageReader, context: Any) -> Match:
        key = self.key(context)
        if reader.goal is self:
            raise Reached(key)
        return self._take(self.cases.get(key, self.default), reader, context)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        branch = self.cases.get(self.key(context), self.default)
        if writer.force and is_unchanged(value, old):
            branch = _branch_of(old) or branch
        if not (branch.has_value or writer.force):
            if not (is_empty(value) or is_unchanged(value, old) or writer.is_adapted):
                raise refusal(path, "is not sent while the other fields are as they are")
            writer.tolerate(path, Tolerance.RECOMPUTED)
        return branch.write(
            writer, value, inside(old) if _branch_of(old) is branch else None, context, path
        )

    def replace_branches(self, replace: Callable[[Node], Node]) -> None:
        new = {branch: replace(branch) for branch in self.branches}
        self.cases = {key: new[branch] for key, branch in self.cases.items()}
        self.default, self.branches = new[self.default], list(new.values())

    def outline(self) -> Node:
        cases = {key: case.outline() for key, case in self.cases.items()}
        return SwitchNode(self.key, cases, self.default.outline()).but(question=self.question)


class SelectNode(ChoiceNode):
    consults = True
    question = None  # it goes by the bytes alone

    def __init__(self, branches: Sequence[Node]) -> None:
        super().__init__(branches)
        self.is_open_ended = any(branch.is_open_ended or branch.size == 0 for branch in branches)

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        mismatches: list[Mismatch] = (
            reader.progress.pop((self, start), []) if reader.progress else []
        )
        reader.trying += 1
        try:
            for branch in self.branches[len(mismatches) :]:
                try:
                    match = self._take(branch, reader, context)
                except Exception as error:
                    mismatches.append(Mismatch.of(error, start))
                    if mismatches[-1].severity is Severity.FINAL:
                        raise
                    reader.rewind(start)
                else:
                    if reader.goal is self:
                        raise Reached(len(mismatches))
                    return match
        except Incomplete:
            if reader.progress is not None:
                reader.progress[self, start] = mismatches
            raise
        finally:
            reader.trying -= 1
        if not mismatches:
            raise Mismatch("fits none of the alternatives", start)
        furthest = max(mismatches, key=lambda mismatch: mismatch.offset)
        if sum(mismatch.offset == furthest.offset for mismatch in mismatches) > 1:
            raise Mismatch("fits none of the alternatives", furthest.offset)
        if reader.goal is self:
            raise Reached(mismatches.index(furthest))
        furthest.severity = Severity.MISMATCH
        raise furthest

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        start, errors = writer.stream.tell(), []
        attempt = self, path, id(value), old
        if attempt in writer.failed:
            raise writer.failed[attempt]
        is_nothing = value is ABSENT or value is None
        for branch in sorted(self.branches, key=lambda branch: _branch_of(old) is not branch):
            is_other = isinstance(branch, ConstNode) and not same(branch.value, value)
            if (is_other or not branch.has_value) and not is_nothing:
                continue
            part = inside(old) if _branch_of(old) is branch else None
            waiting, patches = len(writer.finishers), len(writer.patches)
            try:
                return branch.write(writer, value, part, context, path)
            except EncodeError as error:
                errors.append(error)
                writer.undo(start)
                del writer.finishers[waiting:], writer.patches[patches:]
        failure = errors[0] if errors else refusal(path, "fits none of the alternatives")
        if isinstance(value, dict | list) and not writer.is_adapted:
            writer.failed[attempt] = failure
        raise failure


class RecursionNode(Node):
    """A part that holds itself. Shapes cannot, so from here down any value is allowed."""

    consults = True
    target: Node

    def describe(self) -> Shape | None:
        return Shape(secret=any(node.secret for node in self.target.descendants()))

    def unspelled(self) -> set[str | type]:
        return set()  # its target stands above it, and tells

    def read(self, reader: MessageReader, context: Any) -> Match:
        if reader.depth >= MAX_DEPTH:
            raise Mismatch(f"is nested more than {MAX_DEPTH} deep", reader.position, Severity.FINAL)
        reader.spend()
        reader.depth += 1
        try:
            return self.target.read(reader, context)
        finally:
            reader.depth -= 1

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        return self.target.write(writer, value, old, context, path)
