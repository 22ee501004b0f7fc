"""Hiding a message that does not decode, where no field tells what is secret.

If it may hold a secret by position, all of it has to go. But stars over its length or terminator
would make every later message of a converted pcap unreadable, so the framing is asked which bytes
it depends on, and those stay.
"""

import re
from collections.abc import Callable
from contextlib import suppress

from ..errors import DecodeError
from ..fields.paths import format_path
from ..fields.shapes import Choice
from ..grammar import MessageType, Partial
from .declarations import UNKNOWN, Declarations
from .items import Redactable

_MOST_FRAMING_BYTES = 16
_SHORTEST_FOREIGN = 12
_FOREIGN_TAG = 3
_PLAIN_TEXT = re.compile(rb"[^\0-\x08\x0e-\x1f]*+\0?")
_LONG_WORD = re.compile(rb"[!-~]{12,}")
_LISTED_BYTES = re.compile(rb"\[(?=(?:\s*+\d{1,3},){8})")


def conceal_damaged(message: Redactable, declared: Declarations) -> bytes:
    """Its bytes, without all that its protocol may hold secret."""
    data, type = message.data, _likely_type(message)
    if declared.has_secret(type.shape):
        return blank_whole(message)
    if message.sender not in declared.senders:
        return data
    if declared.keys and declared.protocol.open:
        return _conceal_among_keys(data, type, declared)
    if type.name != UNKNOWN and (_PLAIN_TEXT.fullmatch(data) or has_own_end(message)):
        return data
    return blank_whole(message)


def _conceal_among_keys(data: bytes, type: MessageType, declared: Declarations) -> bytes:
    """Secrets have keys here, so all goes that follows the first sign of one."""
    shown = declared.scanner.first_sign(data)
    if listed := _LISTED_BYTES.search(data, 0, len(data) if shown is None else shown):
        shown = listed.end()
    is_readable = type.grammar.has_verbatim_text and type.name != UNKNOWN
    is_foreign = not (is_readable or type.is_batch or _PLAIN_TEXT.fullmatch(data))
    if is_foreign and len(data) >= _SHORTEST_FOREIGN:
        shown = _FOREIGN_TAG  # another codec need not spell out its keys
    if shown is None and is_readable:
        return data
    # The damage may have struck an earlier key.
    start = _LONG_WORD.sub(lambda word: b"*" * len(word[0]), data[:shown])
    return start.ljust(len(data), b"*")


def blank_whole(message: Redactable) -> bytes:
    """Stars for all of it, but for what names it and what tells where it ends."""
    data = message.data
    blank = bytearray(b"*" * len(data))
    with suppress(Exception):  # a user's grammar or framing may raise anything
        for start, end in _name_places(_likely_type(message), data):
            blank[start:end] = data[start:end]
        if message.kind != "partial":
            for place in _framing_places(data, _measurer(message)):
                blank[place] = data[place]
    return bytes(blank)


def has_own_end(message: Redactable) -> bool:
    """Whether it would end where it does if more had followed, and so holds no other message."""
    if message.connection.keeps_boundaries:
        return True
    try:
        return _measurer(message)(message.data + bytes(2)) == len(message.data)
    except Exception:
        return False


def _likely_type(message: Redactable) -> MessageType:
    return message.type.likely if isinstance(message.type, Partial) else message.type


def _measurer(message: Redactable) -> Callable[[bytes], int]:
    """From a connection of its own, since a framing may keep state."""
    spare = message.connection.pipeline.new_connection(id=0)
    return lambda data: spare.codec.framing(message.sender).measure(data, 0, 0)


def _name_places(type: MessageType, data: bytes) -> list[tuple[int, int]]:
    """Its first word, or the tags and lengths that it starts with."""
    word = type.name.encode() + b" "
    if data[: len(word)].lower() == word:
        return [(0, len(word))]
    unknown_tag = None
    try:
        type.grammar.decode(data)
    except DecodeError as error:
        if type.name == UNKNOWN:  # its number stays, or nobody could add it to the grammar
            unknown_tag = error.field, error.offset
    places = []
    for path, start, end in type.grammar.spans(data):
        shape = type.shape.at(None, path)
        is_tag = shape.derived or isinstance(shape, Choice)
        if (is_tag and not shape.secret) or (format_path(path), start) == unknown_tag:
            places.append((start, end))
        elif not shape.children() or shape.secret:
            break
    return places


def _framing_places(data: bytes, measure: Callable[[bytes], int]) -> list[int]:
    """Stars are tried over ever smaller parts, and a byte is needed if a star moves the end."""

    def ends_right(trial: bytearray) -> bool:
        try:
            return measure(bytes(trial) + b"**") == len(data)
        except Exception:
            return False

    trial, needed = bytearray(data), []
    parts = [(0, len(data))] if ends_right(trial) else []
    while parts:
        start, end = parts.pop()
        trial[start:end] = b"*" * (end - start)
        if ends_right(trial):
            continue
        trial[start:end] = data[start:end]
        if end - start > 1:
            middle = (start + end) // 2
            parts += [(middle, end), (start, middle)]
        else:
            needed.append(start)
        if len(needed) > _MOST_FRAMING_BYTES:
            return []
    return needed if len(needed) < len(data) else []  # else it checks a sum of all of them
