"""The dictionary that a campaign starts with."""

import re
from collections.abc import Iterable

from ...fields import shapes
from ...fields.paths import walk
from ...pipeline.message import Message
from ...replay import Harness
from ...system.program_files import program_files
from ..mutate.dictionary import Dictionary, WordSource
from ..mutate.edits import as_bytes
from .seed import Seed

_MOST_MESSAGES = 500
_MOST_SHAPES = 2000


def dictionary_for(
    seed: Seed, harness: Harness, given: Iterable[bytes], command: str | None
) -> Dictionary:
    """`given`, and the words of the recordings, of the grammar, and of the target's files."""
    recorded = [step.item for each in seed.recordings for step in each.steps]
    messages = [each for each in recorded if isinstance(each, Message)][:_MOST_MESSAGES]
    answers = [answer for each in seed.recordings for answer in each.all_answers][:_MOST_MESSAGES]
    secret_words = _secret_words([*messages, *answers])
    secrets = messages[0].connection.secrets

    def is_secret(word: bytes) -> bool:
        text = word.decode("latin-1")
        return not secret_words.isdisjoint(_pieces(word)) or secrets.scrub(text) != text

    words = Dictionary(is_secret)
    for word in given:
        words.add(word, WordSource.USER)
    for source, some in (WordSource.CONVERSATION, messages), (WordSource.ANSWER, answers):
        for message in some:
            for path, value in walk(message.redacted().view):
                if isinstance(value, str | bytes):
                    words.add_words_of(as_bytes(value)[:1024], source)
                words.add_words_of(as_bytes(str(path[-1])), WordSource.ANSWER)
    for name in _grammar_words(harness):
        words.add(as_bytes(name), WordSource.CONVERSATION)
    program = harness.target and harness.target.program
    for file in program_files(command or "", program.pid if program else None):
        words.add_program(file)
    return words


def _pieces(data: bytes) -> list[bytes]:
    return re.findall(rb"[A-Za-z0-9]{3,}", data)


def _secret_words(messages: Iterable[Message]) -> set[bytes]:
    """A short password is hidden only where it is labelled, and the target's script may hold it."""
    words: set[bytes] = set()
    for message in messages:
        if (shown := message.redacted()) is not message:
            words |= set(_pieces(message.data)) - set(_pieces(shown.data))
    return words


def _grammar_words(harness: Harness) -> list[str]:
    types = harness.pipeline.protocol.types
    words = [each.name for each in types]
    met = list(dict.fromkeys(each.shape for each in types))
    for shape in met:  # it grows, and a type may hold itself
        if isinstance(shape, shapes.Choice):
            words += [each for each in shape.choices if isinstance(each, str)]
        if len(met) < _MOST_SHAPES:
            met += [each for each in shape.children() if each not in met]
    return words
