"""The edits that keep a conversation valid, which apply even to a packet that does not decode."""

import re
from collections.abc import Callable

from midwire import DecodeError, Message, value_at
from midwire.grammar import Json, MsgPack

from .naming import EXTRACTED_ID

EDITOR = "ribbon"
"""Whom the log names for these edits."""

_ENDPOINT = ("data", "endpoint")
_ENDPOINT_KEY = re.compile(rb'\xa8endpoint|"endpoint"\s*:')


def set_id(message: Message, number: int) -> None:
    if "id" in message.view:
        message.set(("id",), number)
    elif not message.error:
        message.fields = {"id": number} | message.view
    elif message.data.startswith(EXTRACTED_ID) and 0 <= number < 1 << 32:
        message.data = EXTRACTED_ID + number.to_bytes(4) + message.data[5:]
    message.commit_edits(EDITOR)


def replace_endpoint(migrate: Message, replace: Callable[[str], str]) -> bool:
    """Returns whether an endpoint was found."""
    if not migrate.error:
        endpoint = value_at(migrate.view, _ENDPOINT)
        if type(endpoint) is not str:
            return False
        migrate.set(_ENDPOINT, replace(endpoint))
        migrate.commit_edits(EDITOR)
        return True

    # A map counts its entries and not its bytes, so a string can be replaced where it lies.
    data = migrate.data
    key = _ENDPOINT_KEY.search(data)
    if not key:
        return False
    format = Json() if key[0].startswith(b'"') else MsgPack()
    try:
        endpoint, end = format.read(data, key.end(), len(data), False)
    except DecodeError:
        return False
    if type(endpoint) is not str:
        return False
    spelling = format.edit(replace(endpoint), endpoint, data[key.end() : end])
    migrate.data = data[: key.end()] + spelling + data[end:]
    migrate.commit_edits(EDITOR)
    return True
