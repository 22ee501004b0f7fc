"""A recorded client's plain HTTP, kept so that any step can be played in any place.

A body cannot be sent without its head, nor on a connection that has become a WebSocket. So each
request is taken out of the recording with its answer, and is played on a connection of its own.
"""

import copy
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...grammar import HttpHead, MessageType
from ...pipeline.message import Item, Message


@dataclass(eq=False)
class HttpCall:
    request: Item
    body: list[Item] = field(default_factory=list)
    """Unless that is a message, and so a step."""
    answer: list[Item] = field(default_factory=list)
    """The response's head, and its body, which may hold a token."""
    is_step: bool = False

    @property
    def may_set_state(self) -> bool:
        """A page's scripts and pictures would only slow each case down."""
        has_message = any(isinstance(item, Message) for item in self.answer)
        if HttpHead.of(self.request.data).method != "GET" or has_message:
            return True
        return any(HttpHead.of(head.data).values("set-cookie") for head in self.answer[:1])


class HttpCalls:
    def __init__(self) -> None:
        self.around: dict[MessageType, HttpCall] = {}
        """The call that a message was the body of. Each such message has a type of its own."""
        self._before: dict[int, list[HttpCall]] = {}
        self._asking: dict[int, HttpCall] = {}
        self._answering: dict[int, HttpCall] = {}
        self._unanswered: dict[int, deque[HttpCall]] = {}

    def before(self, position: int | None) -> Iterator[HttpCall]:
        """The calls, such as a login by form, that led up to the step at `position`."""
        calls = () if position is None else self._before.get(position, ())
        return (call for call in calls if not call.is_step and call.may_set_state)

    def take(self, item: Item, parts: Iterable[Message], position: int) -> bool:
        """Whether `item`, which comes before the step at `position`, is now seen to."""
        number = item.connection.id
        if item.kind == "request" and not HttpHead.of(item.data).names_websocket:
            call = self._asking[number] = HttpCall(item)
            self._before.setdefault(position, []).append(call)
            self._unanswered.setdefault(number, deque()).append(call)
        elif item.kind == "response" and self._unanswered.get(number):
            if not HttpHead.of(item.data).is_interim:
                self._answering[number] = self._unanswered[number].popleft()
                self._answering[number].answer.append(item)
        elif item.kind == "content" and item.sender == "server":
            if number in self._answering:
                self._answering[number].answer += parts
        elif item.kind == "body" and item.sender == "server" and number in self._answering:
            self._answering[number].answer.append(item)
        elif item.kind == "body" and item.sender == "client" and number in self._asking:
            self._asking[number].body.append(item)
        elif item.kind == "request":
            self._asking.pop(number, None)
            return False
        else:  # the end of a connection that carried only calls is no step
            return item.kind in ("eof", "reset") and number in self._asking
        return True

    def enclose(self, message: Message) -> None:
        """Tie the client's `message`, and every copy of it, to its call."""
        if call := self._asking.get(message.connection.id):
            call.is_step, message.type = True, copy.copy(message.type)
            self.around[message.type] = call
