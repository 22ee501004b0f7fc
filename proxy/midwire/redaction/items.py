"""What this package needs of the pipeline, which lies above it."""

import typing
from collections.abc import Sequence
from typing import Any, Self

from ..errors import DecodeError
from ..fields.paths import FieldPath, Fields
from ..grammar import Protocol, Side
from ..options import Options
from ..selectors.matching import Selectable, Selector


class RunSettings(typing.Protocol):
    protocol: Protocol
    options: Options
    secret_selectors: list[Selector]


class Redactable(Selectable, typing.Protocol):
    """A message."""

    connection: Any
    kind: str
    time: float
    original: bytes
    changes: tuple[Any, ...]
    dropped: bool
    undelivered: str
    by: str
    remarks: tuple[str, ...]
    parts: Sequence[Any]
    hidden: tuple[FieldPath, ...]
    redaction: Any
    unlabelled: Any

    @property
    def error(self) -> DecodeError | None: ...

    def as_arrived(self) -> Self: ...
    def rewrite(self, data: bytes, changes: Sequence[Any] = ()) -> None: ...
    def know_fields(self, fields: Fields) -> None: ...
    def flag(self, error: DecodeError) -> None: ...
    def discard_draft(self) -> None: ...
    def reassemble(self) -> None: ...


class RedactableEvent(typing.Protocol):
    kind: str
    sender: Side | None
    text: str
    data: bytes
