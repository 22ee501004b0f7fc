"""One recorded conversation, as the steps of midwire's side and the answers to each."""

import itertools
from collections.abc import Sequence

from ...grammar import Side
from ...pipeline.message import Item, Message
from .case import Step
from .http_calls import HttpCalls


class Recording:
    def __init__(self, items: Sequence[Item], side: Side, *, is_thinned: bool = False) -> None:
        self.items, self.is_thinned = items, is_thinned
        self.steps: list[Step] = []
        self.answers: dict[int, list[Item]] = {}
        """What the peer said after the step at each position; at -1, before any."""
        self.requests: dict[int, Item] = {}
        self.calls = HttpCalls()
        for item in items:
            if not (item.undelivered and item.sender == side):
                self._take(item, side)
        while self.steps and not isinstance(self.steps[-1].item, Message):
            self.steps.pop()  # every case ends by hanging up
        self.awaited = len(self.steps)
        """How many of its steps wait for their answers. The rest can be sent in one write."""

    @property
    def first_answered(self) -> int | None:
        return next((n for n in range(len(self.steps)) if self.answers.get(n)), None)

    @property
    def all_answers(self) -> list[Message]:
        answers = itertools.chain.from_iterable(self.answers.values())
        return [each for each in answers if isinstance(each, Message)]

    def _take(self, item: Item, side: Side) -> None:
        number = item.connection.id
        parts = (item.parts or (item,)) if isinstance(item, Message) else ()
        if side == "client" and self.calls.take(item, parts, len(self.steps)):
            return
        if item.kind == "request":
            self.requests[number] = item
        elif item.kind == "starttls" or (item.kind, item.sender) == ("switch", side):
            self.steps.append(Step(item, number, len(self.steps)))
        elif item.sender != side:
            answers = [alone(part, part.original) for part in parts if not part.injected]
            self.answers.setdefault(len(self.steps) - 1, []).extend(answers)
        else:
            said: list[Item] = [alone(part, part.data) for part in parts if not part.dropped]
            if item.kind in ("eof", "reset", "response", "body"):
                said = [item]
            for each in said:
                if isinstance(each, Message) and each.kind == "content":
                    self.calls.enclose(each)
                self.steps.append(Step(each, number, len(self.steps)))


def alone(like: Message, data: bytes) -> Message:
    """A message outside any batch, with no time and no history."""
    data = like.type.grammar.standalone(data)  # a case may leave out the messages before it
    return Message(like.connection, like.sender, like.type, like.kind, data, 0)
