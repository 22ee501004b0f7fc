"""A quick look at an entry's text, which spares a search the decoding of most that cannot match.

The text holds the `repr` of the fields in lower case. It may pass too much, never too little.
"""

import dataclasses
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from midwire import Filter, Key, Selector, shapes

_SPELLED_AS_TYPED = re.compile(r"[ !#-&(-\[\]-~]+")  # ASCII, but for quotes and the backslash


class Prefilter(NamedTuple):
    word: str
    """It is in the text of every match."""
    is_in: Callable[[str], bool]
    """A closer look."""


def prefilter_for(selector: Selector) -> Prefilter:
    word = ""
    for step in selector.steps:
        key = step.keys[-1] if isinstance(step, Filter) else step
        if not (isinstance(key, Key) and _SPELLED_AS_TYPED.fullmatch(key.name)):
            continue
        word = key.name
        if isinstance(step, Filter) and step.operator != "!=":
            if step.operator != "~" and isinstance(step.literal, int | float):
                return Prefilter(_digits_of(step) or word.lower(), _number_test(key.name, step))
            is_text = step.operator == "~" or isinstance(step.literal, str)
            if is_text and _SPELLED_AS_TYPED.fullmatch(step.text):
                word = step.text
                break
    word = word.lower()
    return Prefilter(word, lambda text: word in text)


def _digits_of(test: Filter) -> str:
    """Those that all equal values show. True equals 1, and a large float has an exponent."""
    is_plain = test.operator == "=" and test.text == str(test.literal) and test.text.isdigit()
    return test.text if is_plain and 1 < test.literal < 1e15 else ""


def _number_test(key: str, test: Filter) -> Callable[[str], bool]:
    spellings = re.compile(re.escape(key.lower()) + r"': (?:b?['\"])?([\w.+-]+)").findall
    accepts = dataclasses.replace(test, keys=()).accepts

    @lru_cache(maxsize=4096)
    def may_pass(spelling: str) -> bool:
        unsure = spelling in ("inf", "-inf", test.text.lower())
        return unsure or accepts(shapes.ANYTHING.read(spelling))

    return lambda text: any(map(may_pass, spellings(text)))
