"""No grammar: a message is a line, which ends in LF or CRLF and may be a JSON object."""

from midwire import Connection, EncodeError, Fields, Side
from midwire.grammar import OTHER_SIDE, Codec, Delimiter, Framing, MessageType, Span

from .untyped import (
    NamingCodec,
    TextGrammar,
    TextType,
    UntypedProtocol,
    json_notation,
    starts_like_json_object,
)

_LF, _CRLF = b"\n", b"\r\n"
_ENDINGS = (_LF, _CRLF, b"")  # a datagram needs none
_FRAMING = Delimiter(_LF)


def _ending(line: bytes) -> bytes:
    return _CRLF if line[-2:] == _CRLF else _LF if line[-1:] == _LF else b""


class _TextLine(TextGrammar):
    def __init__(self, ending: bytes) -> None:
        super().__init__()
        self._ending = ending

    def decode(self, data: bytes) -> Fields:
        return {"text": data.removesuffix(_ending(data)).decode(errors="surrogateescape")}

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        text = self.text_of(fields, force)
        if self._ending and _LF in text and not force:
            raise EncodeError("text cannot hold a line feed, which would make two messages")
        return text + self._ending

    def spans(self, data: bytes) -> list[Span]:
        return [Span(("text",), 0, len(data) - len(_ending(data)))]


_JSON = {ending: json_notation("text", ending) for ending in _ENDINGS}
_TEXT = {ending: TextType(_TextLine(ending)) for ending in _ENDINGS}


class _LinesCodec(NamingCodec):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, _JSON[_LF])
        self._endings: dict[Side, bytes] = {}

    def framing(self, sender: Side) -> Framing:
        return _FRAMING

    def identify(self, data: bytes, sender: Side, kind: str) -> MessageType:
        ending = self._endings[sender] = _ending(data)
        found = starts_like_json_object(data) and self.object_type(_JSON[ending], data, sender)
        return found or _TEXT[ending]

    def type_named(self, name: str, sender: Side) -> MessageType:
        ending = self._endings.get(sender, self._endings.get(OTHER_SIDE[sender], _LF))
        if not ending and not self._is_over_udp():
            ending = _LF
        if name == "text":
            return _TEXT[ending]
        return self.new_object_type(name, sender, _JSON[ending])

    def _is_over_udp(self) -> bool:
        server = self.connection.server
        return server is not None and server.scheme == "udp"


class Lines(UntypedProtocol):
    name = "lines"
    doc = "Lines of text; a JSON object has its fields, and any other line is `text`"

    def codec(self, connection: Connection) -> Codec:
        return _LinesCodec(connection)

    def from_text(self, text: str) -> bytes:
        """The last line may lack its end."""
        return text.encode() + _LF * (not text.endswith("\n") and bool(text))


protocol = Lines()
