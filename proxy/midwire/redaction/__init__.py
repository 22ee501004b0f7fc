"""All that finds or hides a secret. docs/secrets.md says what counts as one.

secrets       the entry points: a message, an event or an error's text, without its secrets
copies        the copy of a message that is shown, and `events` the same for an event
concealing    one version of a message, through `values` if it decodes and `damaged` if not
names         which names mark a secret; `declarations` adds what a grammar says, `choices` the user
text          labelled secrets inside text and bytes, in the `notations` that it knows
commands      login commands that people type, and mistype
streams       a secret that is split between two reads or lines
known         the secrets seen so far, which are hidden wherever the run repeats them
"""

from ..grammar.message_type import HIDDEN
from .http import conceal_url
from .names import is_hidden_field
from .secrets import RunSecrets

__all__ = ["HIDDEN", "RunSecrets", "conceal_url", "is_hidden_field"]
