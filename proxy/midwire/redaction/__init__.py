"""All that finds or hides a secret."""

from .http import conceal_url
from .secrets import HIDDEN, RunSecrets

__all__ = ["HIDDEN", "RunSecrets", "conceal_url"]
