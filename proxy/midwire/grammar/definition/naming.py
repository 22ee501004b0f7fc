"""The messages in one grammar, and how to tell which of them some bytes are."""

import enum
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import construct as c

from ...errors import UsageError
from ..interpreter import branches, leaves
from ..interpreter.adapters import Adapted, Named
from ..interpreter.derived import MessageLength, Tag
from ..interpreter.node import Node, Wrapper
from ..interpreter.reader import FAILURES, Misfit, Reached, Reader
from ..interpreter.records import Focused, Member, Row, Struct, struct_in
from ..interpreter.tags import ByTag, has_magic, select_tag, switch_tag
from ..interpreter.translate import Replacer, Translator
from ..interpreter.windows import Elsewhere
from .framings import AnyFraming, LengthPrefix, framed

UNKNOWN = "unknown"
_OTHER = object()


@dataclass(frozen=True)
class Kind:
    name: str
    root: Node
    doc: str


class Vocabulary:
    """All that one side may say. `variables` are those of the file, which may name its structs."""

    def __init__(
        self,
        grammar: Any,
        framing: AnyFraming | None,
        secrets: Collection[str],
        variables: Mapping[str, Any],
        *,
        is_table: bool,
    ) -> None:
        self.framing = framing
        self._grammar, self._secrets, self._variables = grammar, secrets, variables
        translate = Translator(secrets)
        message = translate(grammar)
        self.field_names = translate.names
        self._fork = _naming_fork(message, is_table)
        self._number = translate.forks.get(self._fork or message, -1)
        self._tag = translate.tags.get(self._fork or message)
        self.kinds = dict(self._kinds())
        if isinstance(self._fork, branches.Switch):
            self._refuse_unknown(self._fork)
        self._whole = framed(message, framing)
        self.unknown = self.kinds.pop(_OTHER)
        default = getattr(self._fork and self._fork.construct, "default", c.Pass)
        self.has_default = default not in (c.Pass, c.Error)
        self.is_open_ended = framing is None and message.is_open_ended
        self._fixed_tag = switch_tag(self._whole, self._tag) if self._tag else None
        if isinstance(self._fork, branches.Select):
            self._fixed_tag = select_tag(self._whole, self._fork)
        self.has_magic = all(has_magic(kind.root) for kind in self.kinds.values())
        self.outline, self.length = self._outline(message)

    def identify(self, data: bytes, context: Any) -> Any:
        """The key among `kinds` of the message that `data` is, which may be none of them."""
        if self._fork is None:
            return None
        if tag := self._fixed_tag:
            return tag.value_of(data[tag.start : tag.end])
        reader = Reader(data)
        reader.goal = self._fork
        try:
            self._whole.read(reader, context)
        except Reached as reached:
            return reached.answer
        except FAILURES:
            pass
        return _OTHER

    def _kinds(self) -> Iterator[tuple[Any, Kind]]:
        fork = self._fork
        if not isinstance(fork, branches.Switch):
            yield _OTHER, self._kind(UNKNOWN, None, c.Pass)
        if fork is None:
            yield None, self._kind(self._name_of(self._grammar) or "message", None, self._grammar)
        elif isinstance(fork, branches.Select):
            for index, way in enumerate(fork.construct.subcons):
                name = self._name_of(way) or f"type_{index}"
                yield index, self._kind(name, _way(way), way)
        else:
            switch = fork.construct
            yield _OTHER, self._kind(UNKNOWN, self._other_case, switch.default)
            cases = dict.fromkeys(self._tag_names(), switch.default) | switch.cases
            for key, case in cases.items():
                yield key, self._kind(self._name_for(key, case), _case(key, case), case)

    def _kind(self, name: str, replace: Replacer | None, case: Any) -> Kind:
        return Kind(name, self._rooted(replace), " ".join(case.docs.split()))

    def _rooted(self, replace: Replacer | None) -> Node:
        """The grammar with its naming fork replaced, and the fields on the way to it spread."""
        chosen: list[Node] = []

        def choose(translate: Translator, fork: Any) -> Node:
            assert replace
            chosen.append(replace(translate, fork))
            return chosen[0]

        translate = Translator(self._secrets, (self._number, choose) if replace else None)
        message = translate(self._grammar)
        for node in chosen:
            _spread_towards(node, message)
        if not struct_in(message):
            message = Struct([Member("value", message, "value")], c.Container())
            message.is_rooted = False
        return framed(message, self.framing)

    def _other_case(self, translate: Translator, switch: Any) -> Node:
        if switch.default not in (c.Pass, c.Error):
            return translate(switch.default)
        return _UnknownCase(switch.keyfunc, self._tag)

    def _refuse_unknown(self, fork: branches.Switch) -> None:
        """Nothing says where a message of an unknown type ends."""
        fork.cases = dict.fromkeys(self._tag_names(), fork.default) | fork.cases
        if fork.construct.default is c.Pass:
            fork.default = _UnknownCase(fork.key, self._tag)

    def _tag_names(self) -> list[Any]:
        """An `Enum` may name messages that have no case, and so no body."""
        node = self._tag and self._tag.node
        while isinstance(node, Wrapper) and not isinstance(node, Adapted):
            node = node.inner
        if not isinstance(node, Named):
            return []
        names = list(node.adapter.encmapping)
        assert self._fork
        for key in self._fork.construct.cases:
            if key not in names and (name := node.adapter.decmapping.get(key)):
                raise UsageError(
                    f"the Switch case {key!r} is never taken, because an Enum gives names; "
                    f"write {str(name)!r} in its place"
                )
        return names

    def _name_for(self, key: Any, case: Any) -> str:
        if isinstance(key, enum.Enum | str):
            return key.name if isinstance(key, enum.Enum) else str(key)
        if isinstance(key, bytes):
            key = key.decode() if key.isalnum() else key.hex()
        return self._name_of(case) or (key if isinstance(key, str) else f"type_{key}")

    def _name_of(self, grammar: Any) -> str | None:
        """`"move" / Struct(...)` is `move`, and so is the struct in a variable called `Move`."""
        if grammar.name:
            return str(grammar.name)
        for name, value in self._variables.items():
            if value is grammar and getattr(c, name, None) is not value:
                return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).strip("_").lower()
        return self._name_of(grammar.subcon) if isinstance(grammar, c.Renamed) else None

    def _outline(self, message: Node) -> tuple[Node, Node | None]:
        """What to read in order to find the end of a message, and the node that tells it."""
        if isinstance(self.framing, LengthPrefix):
            assert isinstance(self._whole, Wrapper)
            for node in message.descendants():
                if isinstance(node, MessageLength):
                    return message, node
            return self._whole.inner.outline(), None
        if self._fixed_tag and self.framing is None:
            outlines = {key: kind.root.children()[0].outline() for key, kind in self.kinds.items()}
            return ByTag(self._fixed_tag, outlines, message.outline()), None
        return message.outline(), None


class _UnknownCase(leaves.Refusal):
    consults = True

    def __init__(self, key: Any, tag: Member | None) -> None:
        super().__init__("its type is unknown", final=False)
        self._key, self._tag = key, tag

    def read(self, reader: Reader, context: Any) -> Any:
        misfit = Misfit(f"{self._key(context)!r} is not a known type of message", reader.position)
        misfit.culprit = self._tag.name if self._tag else None
        raise misfit


def _way(way: Any) -> Replacer:
    return lambda translate, select: translate(way)


def _case(key: Any, case: Any) -> Replacer:
    def replace(translate: Translator, switch: Any) -> Node:
        if tag := translate.scope.member(switch.keyfunc):
            tag.node = Tag(tag.node, key)
        return translate(case)

    return replace


def _leads_on(node: Node) -> list[Node]:
    """The nodes inside `node` that every message has, exactly once."""
    if isinstance(node, Row):
        return list(node.children())
    is_plain = isinstance(node, Wrapper) and not isinstance(node, Adapted | Elsewhere)
    return [node.inner] if isinstance(node, Wrapper) and is_plain else []


def _naming_fork(message: Node, is_table: bool) -> branches.Fork | None:
    """The `Switch` with the most cases that every message meets, or an outermost `Select`."""
    outermost = message
    while isinstance(outermost, Wrapper | Focused) and _leads_on(outermost):
        outermost = outermost.inner
    if isinstance(outermost, branches.Select):
        return outermost
    nodes = [] if is_table else [message]
    for node in nodes:
        nodes += _leads_on(node)
    switches = [node for node in nodes if isinstance(node, branches.Switch) and node.construct]
    return max(reversed(switches), key=lambda switch: len(switch.cases), default=None)


def _spread_towards(chosen: Node, node: Node) -> bool:
    if node is chosen:
        return True
    for index, child in enumerate(_leads_on(node)):
        if _spread_towards(chosen, child):
            if isinstance(node, Struct):
                node.spread(node.members[index])
            return True
    return False
