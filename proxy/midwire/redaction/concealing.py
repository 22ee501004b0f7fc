"""One version of a message, as it arrived or as it left, without its secrets."""

from typing import Any, NamedTuple

from ..fields.paths import ABSENT, FieldPath, Fields, differences, replaced_all, value_at, walk
from ..fields.shapes import Sized
from ..grammar import MessageType
from .blanks import mask
from .commands import logins_in_chat, logins_on_lines
from .damaged import blank_whole, conceal_damaged, has_own_end
from .declarations import UNKNOWN, Declarations
from .items import Redactable
from .known import KnownSecrets
from .text import without
from .values import Concealer, spelled, without_repeats


class Concealed(NamedTuple):
    data: bytes
    fields: Fields
    paths: list[FieldPath]
    """Where the secrets were. An empty path means that bytes outside any field were overwritten."""


class Concealment:
    """Secrets that it finds go to `learned`, and those in `known` are hidden too."""

    def __init__(
        self,
        message: Redactable,
        declared: Declarations,
        known: KnownSecrets,
        learned: KnownSecrets,
    ) -> None:
        self._message, self._declared, self._known = message, declared, known
        self._learned = learned
        self._concealer = Concealer(declared, learned, message.name)

    def of_bytes(self, start: bytes) -> Concealed:
        """For a message that does not decode. `start` is its bytes, with any blanks so far."""
        data = self._message.data
        searched = self._known.overwrite(self._concealer.conceal_text(start))
        blank = conceal_damaged(self._message, self._declared)
        if blank != data:
            searched = _with_stars_of(blank, searched)
        return Concealed(searched, {}, [] if searched == data else [()])

    def of_fields(self, start: bytes, chosen: list[FieldPath]) -> Concealed:
        """`start` is the message's bytes, with any blanks so far. `chosen` are secret too."""
        message, type = self._message, self._message.type
        view, data = message.view, message.data
        fields = self._concealer.conceal(view, type.shape)
        start = self._without_logins(start)
        if start is not data:  # the first pass has only served to learn its secrets
            fields = self._concealer.conceal(type.grammar.decode(start), type.shape)
        fields = replaced_all(fields, map(self._blank_at, self._chosen_places(chosen)))
        if not self._known.is_empty and self._known.may_occur_in(spelled(fields)):
            fields = without_repeats(fields, type.shape, self._known, message.name)
        # A key that was itself a secret is gone, and must not stay in a path.
        paths = [path for path, _, new in differences(view, fields) if new is not ABSENT]
        rebuilt = self._rebuild(fields) if paths else data
        derived = _derived_from_secrets(type, fields, rebuilt) if paths else []
        fields = replaced_all(fields, [(path, mask(value_at(fields, path))) for path in derived])
        rebuilt = self._without_shadowed(rebuilt, fields)
        return Concealed(rebuilt, fields, paths + derived or ([] if rebuilt == data else [()]))

    def _without_logins(self, data: bytes) -> bytes:
        """A grammar parts a command from its argument, so that no one field shows what that is."""
        name = self._message.name.encode(errors="replace")
        if not self._declared.protocol.open and data[: len(name)].lower() == name:
            return data  # the grammar declares this command
        logins = [*logins_in_chat(data)] if data.startswith(b"/") else []
        return without(data, sorted([*logins, *logins_on_lines(data)]), self._learned)

    def _chosen_places(self, chosen: list[FieldPath]) -> list[FieldPath]:
        message = self._message
        view, shape = message.view, message.type.shape
        if () in chosen:
            chosen = [(key,) for key in view]
        elif self._may_hold_other_messages():
            chosen = chosen + [(key,) for key in view if isinstance(shape.at(view, (key,)), Sized)]
        return [path for path in chosen if value_at(view, path) not in (message.name, ABSENT)]

    def _may_hold_other_messages(self) -> bool:
        """An unknown message that reads to the end of the bytes takes in those that follow."""
        message = self._message
        if message.name != UNKNOWN or message.sender not in self._declared.senders:
            return False
        return not has_own_end(message)

    def _blank_at(self, path: FieldPath) -> tuple[FieldPath, Any]:
        view = self._message.view
        shape = self._message.type.shape.at(view, path)
        return path, self._concealer.blank(value_at(view, path), shape)

    def _rebuild(self, fields: Fields) -> bytes:
        message = self._message
        for force in (False, True):
            try:
                return message.type.grammar.edit(fields, message.view, message.data, force)
            except Exception:  # whatever the grammar's reason, the secret must not get out
                continue
        return blank_whole(message)

    def _without_shadowed(self, data: bytes, fields: Fields) -> bytes:
        """Bytes may hold more than their fields do, as under a key that is repeated."""
        if self._declared.traits_of(self._message.type).is_piece:
            return data
        count = self._declared.scanner.count_signs
        signs = count(data)
        if not signs:
            return data
        signs_in_fields = count(spelled(fields))
        if self._message.name not in fields.values():
            signs_in_fields += count(self._message.name.encode(errors="replace"))
        return self._concealer.conceal_text(data) if signs > signs_in_fields else data


def _with_stars_of(first: bytes, second: bytes) -> bytes:
    """`first`, but with a star wherever the two differ."""
    end = len(first.rstrip(b"*"))
    pairs = zip(first[:end], second, strict=False)
    return bytes(one if one == other else ord("*") for one, other in pairs) + first[end:]


def _derived_from_secrets(type: MessageType, fields: Fields, rebuilt: bytes) -> list[FieldPath]:
    """The checksums and copies that changed when the secrets were blanked, and so betray them."""
    if not type.shape.children():
        return []
    try:
        decoded = type.grammar.decode(rebuilt)
        changed = [] if decoded == fields else differences(fields, decoded)
        paths = [path for path, old, _ in changed if old is not ABSENT]
    except Exception:  # nothing then tells which of them depend on a secret
        paths = [path for path, value in walk(fields) if not isinstance(value, dict | list)]
    return [path for path in paths if type.shape.at(fields, path).derived]
