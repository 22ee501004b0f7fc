"""Messages and events for people and for scripts, always without their secrets."""

from .detail import hex_dump, spans_of
from .escape import printable, shortened
from .events import describe_event, needs_notice
from .json_lines import JsonFormat, as_json, change_as_json, from_jsonable, jsonable
from .text import TextFormat, describe_change, summarize, wants_colour

__all__ = [
    "JsonFormat",
    "TextFormat",
    "as_json",
    "change_as_json",
    "describe_change",
    "describe_event",
    "from_jsonable",
    "hex_dump",
    "jsonable",
    "needs_notice",
    "printable",
    "shortened",
    "spans_of",
    "summarize",
    "wants_colour",
]
