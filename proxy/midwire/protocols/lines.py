"""Lines of text; a JSON object has its fields, and any other line is `text`"""

from construct import Struct

from midwire import DecodeError
from midwire.grammar import Delimiter, Json, define
from midwire.grammar.text import Rest, Words

__all__ = ["NAME_KEYS", "JsonObject", "OtherText"]

NAME_KEYS = ("type", "event", "command", "cmd", "action", "method", "op", "kind")

JsonObject = Json(Struct())


class _Text(Words):
    def notes(self, data: bytes) -> list[str]:
        """Say why a line that looks like an object was not taken for one."""
        if data.startswith(b'{"'):
            try:
                JsonObject.decode(data)
            except DecodeError as error:
                return [f"not JSON, {error}"]
        return []


OtherText = _Text("text" / Rest()) * "Text that is not a JSON object."


def _as_lines(text: str) -> bytes:
    """The last line may lack its end."""
    return (text if not text or text.endswith("\n") else f"{text}\n").encode()


protocol = define(
    {"object": JsonObject, "text": OtherText},
    framing=Delimiter(b"\n", b"\r\n"),
    named_by=NAME_KEYS,
    from_text=_as_lines,
)
