"""The messages in a tree of constructs, as one `Switch` or `Select` in it tells them apart.

Each message gets a tree of its own, in which that choice is replaced by its case. So its shape
holds only its own fields, and they stand beside those of the header.
"""

import enum
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import construct as c

from ...errors import UsageError
from ..framing import Framing
from ..interpreter import choices, leaves
from ..interpreter.adapters import AdapterNode, EnumNode
from ..interpreter.derived import MessageLengthNode, TagNode
from ..interpreter.node import Node, WrapperNode
from ..interpreter.pointers import LookasideNode
from ..interpreter.reader import FAILURES, MessageReader, Mismatch, Reached
from ..interpreter.records import FocusedNode, Member, MembersNode, StructNode
from ..interpreter.streaming import GrammarFraming
from ..interpreter.tags import ByTagNode, has_magic, select_tag, switch_tag
from ..interpreter.translate import Replacer, Translator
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
        self._choice = _naming_choice(message, is_table)
        self._number = translate.choices.get(self._choice or message, -1)
        self._tag = translate.tags.get(self._choice or message)
        self._roots: dict[Any, Node] = {}
        self._by_key = dict(self._entries())
        if isinstance(self._choice, choices.SwitchNode):
            self._refuse_unknown(self._choice)
        self._whole = framed(message, setting.framing)
        self.unknown = self._by_key.pop(_OTHER)
        del self._roots[_OTHER]
        self.entries = list(self._by_key.values())
        default = getattr(self._choice and self._choice.construct, "default", c.Pass)
        if default not in (c.Pass, c.Error):
            self.entries.append(self.unknown)
        self.is_open_ended = setting.framing is None and message.is_open_ended
        self._fixed_tag = switch_tag(self._whole, self._tag) if self._tag else None
        if isinstance(self._choice, choices.SelectNode):
            self._fixed_tag = select_tag(self._whole, self._choice)
        self._has_magic = all(map(has_magic, self._roots.values()))
        self._outline, self._length = self._find_outline(message)

    def candidates(self, body: bytes, kind: str, context: Any, state: State) -> Sequence[Entry]:
        return (self._by_key.get(self._key_of(body, context), self.unknown),)

    def framing(self, context: Callable[[], Any], lose_step: Callable[[], None]) -> Framing:
        if isinstance(self.setting.framing, Framing):
            return self.setting.framing.for_stream()
        return GrammarFraming(
            self._outline, self._length, context, None if self._has_magic else lose_step
        )

    def _key_of(self, data: bytes, context: Any) -> Any:
        """The value that the choice goes by, reading no further than it."""
        if self._choice is None:
            return None
        if tag := self._fixed_tag:
            return tag.value_of(data[tag.start : tag.end])
        reader = MessageReader(data)
        reader.goal = self._choice
        try:
            self._whole.read(reader, context)
        except Reached as reached:
            return reached.answer
        except FAILURES:
            pass
        return _OTHER

    def _entries(self) -> Iterator[tuple[Any, Entry]]:
        choice, variables = self._choice, self.setting.variables
        if not isinstance(choice, choices.SwitchNode):
            yield self._entry(_OTHER, UNKNOWN, None, c.Pass)
        if choice is None:
            name = name_of(self._grammar, variables) or "message"
            yield self._entry(None, name, None, self._grammar)
        elif isinstance(choice, choices.SelectNode):
            for index, branch in enumerate(choice.construct.subcons):
                yield self._entry(
                    index, name_of(branch, variables) or f"type_{index}", _branch(branch), branch
                )
        else:
            switch = choice.construct
            yield self._entry(_OTHER, UNKNOWN, self._other_case, switch.default)
            cases = dict.fromkeys(self._tag_names(), switch.default) | switch.cases
            for key, case in cases.items():
                yield self._entry(key, self._name_for(key, case), _case(key, case), case)

    def _entry(self, key: Any, name: str, replace: Replacer | None, case: Any) -> tuple[Any, Entry]:
        grammar = self.setting.message_grammar(self._narrowed(replace))
        self._roots[key] = grammar.root
        return key, self.setting.entry(name, case, lambda: grammar)

    def _narrowed(self, replace: Replacer | None) -> Node:
        """The grammar with its naming choice replaced, and the fields on the way to it spread."""
        chosen: list[Node] = []

        def choose(translate: Translator, choice: Any) -> Node:
            assert replace
            chosen.append(replace(translate, choice))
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

    def _refuse_unknown(self, choice: choices.SwitchNode) -> None:
        """Nothing says where a message of an unknown type ends."""
        choice.cases = dict.fromkeys(self._tag_names(), choice.default) | choice.cases
        if choice.construct.default is c.Pass:
            choice.default = _UnknownCase(choice.key, self._tag)

    def _tag_names(self) -> list[Any]:
        """An `Enum` may name messages that have no case, and so no body."""
        node = self._tag and self._tag.node
        while isinstance(node, WrapperNode) and not isinstance(node, AdapterNode):
            node = node.inner
        if not isinstance(node, EnumNode):
            return []
        names = list(node.adapter.encmapping)
        assert self._choice
        for key in self._choice.construct.cases:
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
            assert isinstance(self._whole, WrapperNode)
            for node in message.descendants():
                if isinstance(node, MessageLengthNode):
                    return message, node
            return self._whole.inner.outline(), None
        if self._fixed_tag and self.setting.framing is None:
            outlines = {key: root.children()[0].outline() for key, root in self._roots.items()}
            return ByTagNode(self._fixed_tag, outlines, message.outline()), None
        return message.outline(), None


class _UnknownCase(leaves.ErrorNode):
    consults = True

    def __init__(self, key: Any, tag: Member | None) -> None:
        super().__init__("its type is unknown", final=False)
        self._key, self._tag = key, tag

    def read(self, reader: MessageReader, context: Any) -> Any:
        mismatch = Mismatch(
            f"{self._key(context)!r} is not a known type of message", reader.position
        )
        mismatch.culprit = self._tag.name if self._tag else None
        raise mismatch


def _branch(branch: Any) -> Replacer:
    return lambda translate, select: translate(branch)


def _case(key: Any, case: Any) -> Replacer:
    def replace(translate: Translator, switch: Any) -> Node:
        if tag := translate.scope.member(switch.keyfunc):
            tag.node = TagNode(tag.node, key)
        return translate(case)

    return replace


def _leads_on(node: Node) -> list[Node]:
    """The nodes inside `node` that every message has, exactly once."""
    if isinstance(node, MembersNode):
        return list(node.children())
    is_plain = isinstance(node, WrapperNode) and not isinstance(node, AdapterNode | LookasideNode)
    return [node.inner] if isinstance(node, WrapperNode) and is_plain else []


def _naming_choice(message: Node, is_table: bool) -> choices.ChoiceNode | None:
    """The `Switch` with the most cases that every message meets, or an outermost `Select`."""
    outermost = message
    while isinstance(outermost, WrapperNode | FocusedNode) and _leads_on(outermost):
        outermost = outermost.inner
    if isinstance(outermost, choices.SelectNode):
        return outermost
    nodes = [] if is_table else [message]
    for node in nodes:
        nodes += _leads_on(node)
    switches = [node for node in nodes if isinstance(node, choices.SwitchNode) and node.construct]
    return max(reversed(switches), key=lambda switch: len(switch.cases), default=None)


def _spread_towards(chosen: Node, node: Node) -> bool:
    if node is chosen:
        return True
    for index, child in enumerate(_leads_on(node)):
        if _spread_towards(chosen, child):
            if isinstance(node, StructNode):
                node.spread(node.members[index])
            return True
    return False
