"""The secrets in what is no message: HTTP heads and bodies, pings and close reasons."""

import copy
import io
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from ..grammar import Side
from .bodies import HttpBody
from .declarations import Declarations
from .http import conceal_head, credentials
from .items import RedactableEvent
from .known import KnownSecrets
from .streams import Streams
from .values import Concealer

E = TypeVar("E", bound=RedactableEvent)

_CLOSE_CODE = 2
_concealed_data: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()
"""Each observer asks about an event, but its connection must move on only once."""


class EventRedactor:
    """For one connection."""

    def __init__(self, known: KnownSecrets, streams: Streams) -> None:
        self._known, self._streams = known, streams
        self._heads: dict[Side, bytes] = {}
        self._bodies: dict[Side, HttpBody] = {}

    def redact(self, event: E, declared: Declarations) -> E:
        if event.data and event not in _concealed_data:
            _concealed_data[event] = self._concealed(event, declared)
        data = _concealed_data.get(event, b"")
        text = event.text if event.kind == "open" else self._known.overwrite(event.text)
        if (data, text) == (event.data, event.text):
            return event
        shown = copy.copy(event)
        shown.data, shown.text = data, text
        _concealed_data[shown] = data
        return shown

    def _concealed(self, event: RedactableEvent, declared: Declarations) -> bytes:
        data, kind, sender = event.data, event.kind, event.sender or "server"
        if kind in ("request", "response"):
            for credential in credentials(data):
                self._known.add(credential, kind)
            self._heads[sender] = data
            self._bodies.pop(sender, None)
            self._streams.restart(sender)
            return self._known.overwrite(conceal_head(data))
        if kind == "body":
            return self._concealed_body(data, sender, declared)
        if kind in ("opaque", "waiting"):
            return b"*" * len(data)
        start = _CLOSE_CODE if kind == "close-frame" else 0
        concealer = Concealer(declared, self._known, kind)
        return data[:start] + self._known.overwrite(concealer.conceal_text(data[start:]))

    def _concealed_body(self, data: bytes, sender: Side, declared: Declarations) -> bytes:
        if sender not in self._bodies:
            self._bodies[sender] = HttpBody(self._heads.pop(sender, b""))
        body = self._bodies[sender]
        places = body.content_of(data)
        content = b"".join(data[place] for place in places)
        lead = self._streams.lead_for(sender, content)
        text = lead + content
        resumed = self._streams.resume(sender, text, len(lead), list(declared.scanner.find(text)))
        shown = self._known.overwrite(Concealer(declared, self._known).conceal_text(resumed))
        if sender == "client" or body.is_compressed:  # searched only for what an answer may repeat
            shown = b"*" * len(content)
        blank, rest = bytearray(data), io.BytesIO(shown)
        for place in places:
            blank[place] = rest.read(place.stop - place.start)
        return bytes(blank)
