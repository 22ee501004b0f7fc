"""The secrets that the user chose with `--secret`."""

from collections.abc import Sequence

from ..fields.paths import FieldPath
from ..selectors.matching import Selector
from .items import Redactable


class Choices:
    def __init__(self, selectors: Sequence[Selector]) -> None:
        self.selectors = selectors
        self.unused = dict.fromkeys(selector.text for selector in selectors)
        """The text of each that has yet to pick anything."""

    def may_match(self, message: Redactable) -> bool:
        """By its name and sender, whatever its fields."""
        return any(selector.may_match(message) for selector in self.selectors)

    def may_pick_in(self, message: Redactable) -> bool:
        """In its fields, or in those that an edit or damage has taken away."""
        if not self.may_match(message):
            return False
        return bool(message.data is not message.original or message.error or self.paths(message))

    def paths(self, message: Redactable) -> list[FieldPath]:
        paths = []
        for selector in self.selectors:
            if picked := selector.paths(message):
                self.unused.pop(selector.text, None)
                paths += picked
        return paths
