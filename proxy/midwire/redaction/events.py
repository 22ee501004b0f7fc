"""The secrets in what is no message: HTTP heads and bodies, pings and close reasons."""

import copy
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from .declarations import Declarations
from .http import conceal_head, credentials, is_compressed
from .items import RedactableEvent
from .known import KnownSecrets
from .streams import Streams
from .values import Concealer

E = TypeVar("E", bound=RedactableEvent)

_CLOSE_CODE = 2
_resumed_bodies: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()
"""Each observer asks about an event, but its stream must move on only once."""


class EventRedactor:
    """For one connection."""

    def __init__(self, known: KnownSecrets, streams: Streams) -> None:
        self._known, self._streams = known, streams
        self._is_body_compressed = False

    def redact(self, event: E, declared: Declarations) -> E:
        data = self._data(event, declared) if event.data else b""
        text = event.text if event.kind == "open" else self._known.overwrite(event.text)
        if (data, text) == (event.data, event.text):
            return event
        shown = copy.copy(event)
        shown.data, shown.text = data, text
        return shown

    def _data(self, event: RedactableEvent, declared: Declarations) -> bytes:
        data, kind = event.data, event.kind
        if kind in ("request", "response"):
            for credential in credentials(data):
                self._known.add(credential, kind)
            if kind == "response":
                self._is_body_compressed = is_compressed(data)
            return self._known.overwrite(conceal_head(data))
        concealer = Concealer(declared, self._known, kind)
        is_unread_body = kind == "body" and (event.sender == "client" or self._is_body_compressed)
        if is_unread_body or kind in ("opaque", "waiting"):
            concealer.conceal_text(data)  # the answer may repeat what it holds
            return b"*" * len(data)
        if kind == "body":
            data = self._resumed_body(event, declared)
        start = _CLOSE_CODE if kind == "close-frame" else 0
        return data[:start] + self._known.overwrite(concealer.conceal_text(data[start:]))

    def _resumed_body(self, event: RedactableEvent, declared: Declarations) -> bytes:
        if event not in _resumed_bodies:
            lead = self._streams.lead_for("server", event.data)
            resumed = self._streams.resume("server", lead + event.data, len(lead), declared.scanner)
            _resumed_bodies[event] = resumed
        return _resumed_bodies[event]
