"""Checking that each `--secret` hides something."""

from collections.abc import Sequence

from ..redaction import RunSecrets
from .message import Item
from .plugin import Plugin


class SecretAudit(Plugin):
    """Has every message redacted, even where nothing shows it, and reports at the end."""

    name = "secret"

    def __init__(self, secrets: RunSecrets) -> None:
        self._secrets = secrets

    def observe(self, items: Sequence[Item]) -> None:
        for item in items:
            item.redacted()

    def close(self) -> None:
        self._secrets.warn_of_unused_selectors()
