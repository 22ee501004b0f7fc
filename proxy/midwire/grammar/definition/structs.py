"""The messages in a tree of constructs, as one `Switch` or `Select` in it tells them apart.

Each message gets a tree of its own, in which that fork is replaced by its case. So its shape holds
only its own fields, and they stand beside those of the header.
"""

import enum
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import construct as c

from ...errors import UsageError
from ..framing import Framing
from ..interpreter import branches, leaves
from ..interpreter.adapters import Adapted, Named
from ..interpreter.derived import MessageLength, Tag
from ..interpreter.node import Node, Wrapper
from ..interpreter.parsed import Parsed
from ..interpreter.reader import FAILURES, Misfit, Reached, Reader
from ..interpreter.records import Focused, Member, Row, Struct
from ..interpreter.tags import ByTag, has_magic, select_tag, switch_tag
from ..interpreter.translate import Replacer, Translator
from ..interpreter.windows import Elsewhere
from .batches import PartTranslator
from .framings import LengthPrefix, framed
from .tree import name_of
from .vocabulary import UNKNOWN, Entry, Setting, State, Vocabulary

_OTHER = object()


class StructVocabulary(Vocabulary):
    """With `is_table`, it was given as a table, and no Switch inside names its messages."""

    def __init__(self, grammar: Any, setting: Setting, *, is_table: bool) -> None:
        super().__init__(setting)
        self._grammar = grammar
        translate = PartTranslator(setting.secrets, None, setting.substitutes)
        message = translate(grammar)
        self._fork = _naming_fork(message, is_table)
        self._number = translate.forks.get(self._fork or message, -1)
        self._tag = translate.tags.get(self._fork or message)
        self._roots: dict[Any, Node] = {}
        self._by_key = dict(self._entries())
        if isinstance(self._fork, branches.Switch):
            self._refuse_unknown(self._fork)
        self._whole = framed(message, setting.framing)
        self.unknown = self._by_key.pop(_OTHER)
        del self._roots[_OTHER]
        self.entries = list(self._by_key.values())
        default = getattr(self._fork and self._fork.construct, "default", c.Pass)
        if default not in (c.Pass, c.Error):
            self.entries.append(self.unknown)
        self.is_open_ended = setting.framing is None and message.is_open_ended
        self._fixed_tag = switch_tag(self._whole, self._tag) if self._tag else None
        if isinstance(self._fork, branches.Select):
            self._fixed_tag = select_tag(self._whole, self._fork)
        self._has_magic = all(map(has_magic, self._roots.values()))
        self._outline, self._length = self._find_outline(message)

    def candidates(self, body: bytes, kind: str, context: Any, state: State) -> Sequence[Entry]:
        return (self._by_key.get(self._key_of(body, context), self.unknown),)

    def framing(self, context: Callable[[], Any], lose_step: Callable[[], None]) -> Framing:
        if isinstance(self.setting.framing, Framing):
            return self.setting.framing.for_stream()
        return Parsed(self._outline, self._length, context, None if self._has_magic else lose_step)

    def _key_of(self, data: bytes, context: Any) -> Any:
        """The value that the fork goes by, reading no further than it."""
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

    def _entries(self) -> Iterator[tuple[Any, Entry]]:
        fork, variables = self._fork, self.setting.variables
        if not isinstance(fork, branches.Switch):
            yield self._entry(_OTHER, UNKNOWN, None, c.Pass)
        if fork is None:
            name = name_of(self._grammar, variables) or "message"
            yield self._entry(None, name, None, self._grammar)
        elif isinstance(fork, branches.Select):
            for index, way in enumerate(fork.construct.subcons):
                yield self._entry(index, name_of(way, variables) or f"type_{index}", _way(way), way)
        else:
            switch = fork.construct
            yield self._entry(_OTHER, UNKNOWN, self._other_case, switch.default)
            cases = dict.fromkeys(self._tag_names(), switch.default) | switch.cases
            for key, case in cases.items():
                yield self._entry(key, self._name_for(key, case), _case(key, case), case)

    def _entry(self, key: Any, name: str, replace: Replacer | None, case: Any) -> tuple[Any, Entry]:
        grammar = self.setting.message_grammar(self._narrowed(replace))
        self._roots[key] = grammar.root
        return key, self.setting.entry(name, case, lambda: grammar)

    def _narrowed(self, replace: Replacer | None) -> Node:
        """The grammar with its naming fork replaced, and the fields on the way to it spread."""
        chosen: list[Node] = []

        def choose(translate: Translator, fork: Any) -> Node:
            assert replace
            chosen.append(replace(translate, fork))
            return chosen[0]

        replacement = (self._number, choose) if replace else None
        translate = PartTranslator(self.setting.secrets, replacement, self.setting.substitutes)
        message = translate(self._grammar)
        for node in chosen:
            _spread_towards(node, message)
        return message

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
        return name_of(case, self.setting.variables) or (
            key if isinstance(key, str) else f"type_{key}"
        )

    def _find_outline(self, message: Node) -> tuple[Node, Node | None]:
        """What to read in order to find the end of a message, and the node that tells it."""
        if isinstance(self.setting.framing, LengthPrefix):
            assert isinstance(self._whole, Wrapper)
            for node in message.descendants():
                if isinstance(node, MessageLength):
                    return message, node
            return self._whole.inner.outline(), None
        if self._fixed_tag and self.setting.framing is None:
            outlines = {key: root.children()[0].outline() for key, root in self._roots.items()}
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
