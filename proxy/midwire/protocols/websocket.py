"""WebSocket messages; a JSON or msgpack object has its fields, the rest `text` or `data`"""

from construct import Struct

from midwire.grammar import MsgPack, define

from . import raw
from .lines import NAME_KEYS, JsonObject, OtherText

# The first that fits is taken, and a text frame is tried only as JSON and as text.
protocol = define(
    [
        "object" / JsonObject,
        "object" / MsgPack(Struct()),
        "binary" / raw.Data * "Bytes that are not a JSON or msgpack object.",
        "text" / OtherText,
    ],
    transport="websocket",
    named_by=NAME_KEYS,
    summaries={"binary": raw.summary},
)
