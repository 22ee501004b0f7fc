"""Which HTTP exchange a body or a response belongs to, in words for the page."""

from collections import deque
from weakref import WeakKeyDictionary

from midwire import Connection, Event, Item, Message, conceal_url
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
            line = shortened(describe_event(shown), _LONGEST_LINE)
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
    lines = [each.strip().partition(b"\n")[0].strip() for each in (request, head)]
    if not body.connection.pipeline.options.reveal_secrets:
        lines[0] = conceal_url(lines[0])
    shown = lines[:1] if request is head else lines
    text = " → ".join(line.decode(errors="backslashreplace") for line in shown)
    return shortened(body.connection.secrets.scrub(text), _LONGEST_LINE)
