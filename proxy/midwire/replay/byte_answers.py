"""The answers of a stream that has no framing: only its bytes count, not how they were cut."""

from ..pipeline.message import Item, Message
from .answers import FAR, GRACE_SECONDS, MOST_EARLY_BYTES, SHRINKAGE, Answers
from .comparator import Answer, Comparator


class ByteAnswers(Answers):
    def __init__(self, comparator: Comparator) -> None:
        self._comparator = comparator
        self._recorded, self._live = bytearray(), bytearray()
        """Each from the first byte that the other has not matched."""
        self._offset = 0
        self._wait = 0.0
        self._sample: Message | None = None

    @property
    def is_far_ahead(self) -> bool:
        return len(self._live) > len(self._recorded) + MOST_EARLY_BYTES * FAR

    def expect(self, item: Item, wait: float, in_order: bool) -> None:
        self._wait = wait
        self._add(item, self._recorded)

    def arrive(self, item: Item) -> None:
        self._add(item, self._live)
        if len(self._live) > len(self._recorded) + MOST_EARLY_BYTES:
            self.finish()

    def patience(self, timeout: float, silences: int) -> float | None:
        if not self.owed:
            return None
        if self._live:  # the answer is another one, and need not be as long
            timeout = min(timeout, GRACE_SECONDS)
        return (self._wait + timeout) * SHRINKAGE**silences

    def give_up(self, reason: str) -> None:
        if self._recorded and not self._live:
            self._comparator.missing(self._take(self._recorded), reason)
        elif self._recorded:
            self.finish()

    def finish(self) -> None:
        place = f" from byte {self._offset:,}"
        if self._recorded and self._live:
            self._comparator.compare(self._take(self._recorded), self._take(self._live), place)
        elif self._live:
            self._comparator.unexpected(self._take(self._live))

    def _add(self, item: Item, buffer: bytearray) -> None:
        if not isinstance(item, Message):
            return
        self._sample = item
        buffer += item.original
        recorded, live = self._recorded, self._live
        size = min(len(recorded), len(live))
        if size and recorded[0] == live[0]:
            if recorded[:size] != live[:size]:
                size = next(index for index in range(size) if recorded[index] != live[index])
            del recorded[:size], live[:size]
            self._offset += size
        self.owed = max(0, len(recorded) - len(live))

    def _take(self, buffer: bytearray) -> Answer:
        like = self._sample
        assert like
        data = bytes(buffer)
        buffer.clear()
        self.owed = 0
        if buffer is self._recorded:
            self._offset += len(data)
        return self._comparator.answer(
            Message(like.connection, like.sender, like.type, like.kind, data, like.time)
        )
