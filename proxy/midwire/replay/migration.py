"""Recorded connections that a server asked for, by sending its client to another address.

The recorded client went where the recorded server said. A replay obeys the live server instead.
"""

from collections import OrderedDict, deque

from ..pipeline.connection import Connection
from ..pipeline.leads import MOST_LEADS, Lead
from ..pipeline.message import Event
from .handshake import target_of, with_target


class Migrations:
    """The leads of one play, by the recording's numbers for their connections."""

    def __init__(self) -> None:
        self._known: OrderedDict[int, tuple[int, int]] = OrderedDict()
        """For each, the live connection's number and how many leads it has given."""
        self._unclaimed: deque[Lead] = deque(maxlen=MOST_LEADS)
        self._usual_target = "/"

    def note(self, number: int, live: Connection) -> None:
        """Catch up with what the server has said on `live`."""
        _, known = self._known.get(number, (0, 0))
        if live.lead_count > known:
            self._unclaimed += (Lead(live.id, nth) for nth in range(known, live.lead_count))
            self._known[number] = live.id, live.lead_count
            if len(self._known) > MOST_LEADS:
                self._known.popitem(last=False)

    def live_lead(self, recorded: Lead) -> Lead | None:
        """The one in the same place, or the last if the live server has given fewer."""
        live, count = self._known.get(recorded.conn, (0, 0))
        if not count:
            return None
        lead = Lead(live, min(recorded.nth, count - 1))
        if lead in self._unclaimed:
            self._unclaimed.remove(lead)
        return lead

    def guess_lead(self, request: Event) -> Lead | None:
        """For a file that does not mark leads, in which a protocol has given one."""
        recorded = request.connection
        if not self._unclaimed or recorded.pipeline.options.follow:
            return None
        is_foreign = recorded.listen is None
        return self._unclaimed.popleft() if is_foreign or _is_proxys_own(request) else None

    def fit(self, request: Event, *, is_led: bool) -> bytes:
        """The request, without a path that only the recording proxy knew."""
        if _is_proxys_own(request):
            return with_target(request.data, "/" if is_led else self._usual_target)
        if not is_led:
            self._usual_target = target_of(request.data)
        return request.data


def _is_proxys_own(request: Event) -> bool:
    try:
        request.connection.codec.route(target_of(request.data))
    except LookupError:
        return True
    return False
