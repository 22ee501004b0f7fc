"""Messages that refer to what earlier ones defined: see `Glossary`.

Each direction has two sets of definitions: what its sender has said, by which its messages are
read, and what its receiver has been given. They part when a message is dropped, edited or injected.
A message that refers to something that the receiver lacks is then written again, to define it.

A fault may send a message twice, or after the next one, and which is not known until it is sent.
So such a message defines all that it needs, and the two after it rely on nothing that it may undo.
"""

import copy
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ...errors import DecodeError, EncodeError
from ...fields.paths import Fields
from ..base import Grammar, Length, Span
from ..framing import Framing
from ..references import Definitions, Glossary
from .types import DefinedType

RESTATED = "definitions restated"
_MOST_BOUND_TYPES = 256  # a peer chooses the names


class WithDefinitions(Grammar):
    """`inner`, as it reads after the `known` definitions. Keys need not stand in its bytes."""

    def __init__(self, inner: Grammar, known: Definitions) -> None:
        super().__init__()
        self._inner, self.known, self.shape = inner, known, inner.shape

    def decode(self, data: bytes) -> Fields:
        with Glossary(self.known):
            return self._inner.decode(data)

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        with Glossary(self.known):
            return self._inner.encode(fields, original, force)

    def edit(self, fields: Fields, was: Fields, original: bytes, force: bool = False) -> bytes:
        with Glossary(self.known):
            return self._inner.edit(fields, was, original, force)

    def spans(self, data: bytes) -> list[Span]:
        with Glossary(self.known):
            return self._inner.spans(data)

    def notes(self, data: bytes) -> list[str]:
        with Glossary(self.known):
            return self._inner.notes(data)

    def lengths(self, data: bytes) -> Sequence[Length]:
        with Glossary(self.known):
            return self._inner.lengths(data)

    def with_length(self, data: bytes, length: Length, value: int) -> bytes:
        with Glossary(self.known):
            return self._inner.with_length(data, length, value)

    def standalone(self, data: bytes) -> bytes:
        return self.restated(data, self.glossary_of(data), {})[0]

    def glossary_of(self, data: bytes) -> Glossary:
        with Glossary(self.known) as glossary, suppress(DecodeError):
            self._inner.decode(data)
        return glossary

    def restated(
        self, data: bytes, read: Glossary, receiver: Definitions
    ) -> tuple[bytes, Definitions]:
        """`data` for a receiver that has only these definitions, and what it then defines."""
        if read.borrowed.items() <= receiver.items():
            return data, read.defined
        with suppress(DecodeError, EncodeError):
            fields = self.decode(data)
            with Glossary(self.known, receiver) as glossary:
                restate = read.restaters.get(data)  # it may be a value that is only shown as bytes
                restated = restate() if restate else self._inner.encode(fields, data)
            return restated, {**read.defined, **glossary.defined}
        return data, read.defined


class Backreferences:
    """The definitions of one sender, from the first message that needed a glossary."""

    def __init__(self) -> None:
        self.said: Definitions = {}
        self._given: Definitions = {}
        self._bound: dict[DefinedType, DefinedType] = {}
        self._latest: tuple[bytes, Glossary] | None = None
        """A message is most often sent right after it was read, and is then not read again."""
        self._batch: weakref.ref[Any] | None = None
        """The one whose parts are being mended."""
        self._set_aside: Definitions | None = None
        """What was given before a message that may move, while `_given` holds only its own."""
        self._moving: Definitions = {}
        """What the latest such message defined, until it is sure to have left."""

    def bind(self, type: DefinedType) -> DefinedType:
        """`type`, with the definitions so far."""
        bound = self._bound.get(type)
        if bound is None:
            if len(self._bound) >= _MOST_BOUND_TYPES:
                self._bound.clear()
            bound = self._bound[type] = copy.copy(type)
            bound.grammar = WithDefinitions(type.grammar, self.said)
        return bound

    def learn(self, data: bytes, glossary: Glossary) -> None:
        self._latest = data, glossary
        self._change(glossary.known)

    def unlearn(self, message: Any) -> None:
        """Take back what `message` defined, since it was injected."""
        if isinstance(message.type.grammar, WithDefinitions):
            self._change(message.type.grammar.known)

    def mend(self, message: Any) -> None:
        grammar, data = message.type.grammar, message.data
        latest, self._latest = self._latest, None
        if message.injected and latest and latest[0] is message.original:  # it came as bytes
            self.unlearn(message)
        if message.dropped or not isinstance(grammar, WithDefinitions):
            return
        batch = message.batch
        if not (batch and self._batch and self._batch() is batch):
            self._batch = weakref.ref(batch) if batch else None
            self._begin(batch or message)
        glossary = latest[1] if latest and latest[0] is data else grammar.glossary_of(data)
        restated, defined = grammar.restated(data, glossary, self._given)
        if restated != data:
            message.rewrite(restated)
            message.remarks += (RESTATED,)
        if defined:
            self._given = {**self._given, **defined}

    def _begin(self, packet: Any) -> None:
        """Leave in `_given` what the receiver has for certain when `packet` reaches it."""
        given, overtaken, self._moving = self._given, self._moving, {}
        if self._set_aside is not None:
            given, self._moving, self._set_aside = self._set_aside, given, None
        for late in filter(None, (overtaken, self._moving)):
            given = {id: each for id, each in given.items() if late.get(id, each) == each}
        if packet.may_change_places:
            self._set_aside, given = given, {}
        self._given = given

    def _change(self, said: Definitions) -> None:
        if said is not self.said:
            self.said, self._bound = said, {}


class FramingWithDefinitions(Framing):
    """Keeps its own definitions, since a stream may be cut ahead of the naming of its messages."""

    def __init__(self, inner: Framing) -> None:
        self._inner = inner
        self._known: Definitions = {}

    def measure(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        with Glossary(self._known) as glossary:
            size = self._inner.measure(buffer, start, searched)
        if 0 < size <= len(buffer) - start:
            self._known = glossary.known
        return size

    def awaited(self, lacking: int) -> str:
        return self._inner.awaited(lacking)
