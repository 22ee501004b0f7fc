"""Which HTTP exchange a body or a response belongs to, in words for the page."""

from collections import deque
from weakref import WeakKeyDictionary

from midwire import Connection, Event, Item, Message
from midwire.render import describe_event, shortened

_MOST_UNANSWERED = 1024
_LONGEST_LINE = 300


class _Conversation:
    def __init__(self) -> None:
        self.unanswered: deque[str] = deque(maxlen=_MOST_UNANSWERED)
        self.latest = {"client": "", "server": ""}


class HttpExchanges:
    """It is shown each redacted item in order. A connection's own record holds the secrets."""

    def __init__(self) -> None:
        self._conversations: WeakKeyDictionary[Connection, _Conversation] = WeakKeyDictionary()

    def follow(self, shown: Item) -> str:
        """The first lines of the request and of any response, or "" if it is no part of HTTP."""
        if shown.kind not in ("request", "response", "body", "content") or not shown.sender:
            return ""
        conversation = self._conversations.setdefault(shown.connection, _Conversation())
        if isinstance(shown, Event) and shown.kind != "body":
            line = _first_line(shown)
            if shown.kind == "request":
                conversation.unanswered.append(line)
            elif conversation.unanswered:
                is_interim = line.partition(" ")[2].startswith("1")
                request = conversation.unanswered[0]
                if not is_interim:
                    conversation.unanswered.popleft()
                line = f"{request} → {line}"
            conversation.latest[shown.sender] = line
        return conversation.latest[shown.sender]


def exchange_of_held(body: Message) -> str:
    """The head of a held body waits with it, and so is not in the history yet."""
    request, head = body.connection.http.latest(body.sender)
    heads = [Event("request", body.connection, body.time, "client", data=request)]
    if head is not request:
        heads.append(Event("response", body.connection, body.time, "server", data=head))
    return " → ".join(_first_line(each.redacted()) for each in heads)


def _first_line(head: Event) -> str:
    return shortened(describe_event(head), _LONGEST_LINE)
