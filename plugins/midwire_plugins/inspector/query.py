"""A filter over the history. It sees only what the page may see."""

from collections.abc import Callable, Sequence

from midwire import Message, Protocol, Selector

from .choice import parse_choice
from .entry import HistoryEntry
from .history import TrafficHistory
from .prefilter import prefilter_for

_Test = Callable[[HistoryEntry], bool]


class Query:
    """Raises UsageError."""

    def __init__(
        self,
        history: TrafficHistory,
        protocol: Protocol,
        selector: str,
        text: str,
        conn: int | None,
    ) -> None:
        wanted, unwanted = parse_choice(selector, protocol)
        self.passes_all = not (wanted or unwanted or text) and conn is None
        self._history, self._text, self._conn = history, text.lower(), conn
        self._wanted = _any(list(map(_picked_by, wanted))) if wanted else None
        self._unwanted = _any(list(map(_picked_by, unwanted))) if unwanted else None
        names = [each.names for each in wanted]
        self._names = {name for each in names for name in each or ()} if all(names) else set()
        self._words = [self._text, prefilter_for(wanted[0]).word if len(wanted) == 1 else ""]

    def passes(self, entry: HistoryEntry) -> bool:
        return bool(self.candidates([entry], [0])) and self.confirms(entry)

    def candidates(self, entries: list[HistoryEntry], places: Sequence[int]) -> Sequence[int]:
        """The `places` of those entries that may pass, found without a call for each."""
        if (conn := self._conn) is not None:
            places = [place for place in places if entries[place].connection.id == conn]
        if names := self._names:
            places = [place for place in places if entries[place].name in names]
        for word in filter(None, self._words):
            places = [
                place for place in places if word in (text := entries[place].text) or not text
            ]
        return places

    def confirms(self, entry: HistoryEntry) -> bool:
        """Whether an entry that `candidates` has kept passes."""
        if self._text and not entry.text:
            self._history.index(entry)
        if self._text not in entry.text:
            return False
        if self._wanted and not self._wanted(entry):
            return False
        return not (self._unwanted and self._unwanted(entry))


def _any(tests: list[_Test]) -> _Test:
    first, *others = tests
    if not others:
        return first
    rest = _any(others)
    return lambda entry: first(entry) or rest(entry)


def _picked_by(selector: Selector) -> _Test:
    names, sender, reads_fields = selector.names, selector.sender, bool(selector.steps)
    passes_prefilter = prefilter_for(selector).is_in

    def test(entry: HistoryEntry) -> bool:
        if entry.is_event or (names is not None and entry.name not in names):
            return False
        if sender and entry.sender != sender:
            return False
        if not reads_fields:
            return True
        if entry.text and not passes_prefilter(entry.text):
            return False
        shown = entry.shown()
        return isinstance(shown, Message) and selector.matches(shown)

    return test
