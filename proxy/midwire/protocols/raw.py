"""No grammar: each read of a stream, or each datagram, is one message."""

from midwire import Connection, EncodeError, Fields, shapes
from midwire.grammar import Codec, Grammar, MessageType, Protocol, Side, Span
from midwire.grammar.secret_keys import KeyedSecrets

_SHOWN_BYTES = 256


class _WholeBytes(Grammar):
    """A message that is one field, `data`."""

    has_verbatim_text = True
    shape = shapes.Record({"data": shapes.Bytes(doc="The bytes as they came.")})

    def decode(self, data: bytes) -> Fields:
        return {"data": data}

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        data = fields.get("data", b"" if force else None)
        if not force and not (isinstance(data, bytes | bytearray) and len(fields) == 1):
            raise EncodeError("this message has one field, data, which takes bytes")
        if isinstance(data, bytes | bytearray):
            return bytes(data)
        return str(data).encode(errors="surrogatepass")

    def spans(self, data: bytes) -> list[Span]:
        return [Span(("data",), 0, len(data))]


class Chunk(KeyedSecrets):
    def __init__(self, name: str, doc: str) -> None:
        super().__init__(name, _WholeBytes(), doc=doc)

    def summarize(self, fields: Fields) -> str:
        data = fields["data"]
        if not isinstance(data, bytes):  # hidden
            return super().summarize(fields)
        more = "..." if len(data) > _SHOWN_BYTES else ""
        return f"({len(data):,} B) {repr(data[:_SHOWN_BYTES]).removeprefix('b')}{more}"


_DATA = Chunk("data", "What one read or one datagram brought.")


class _RawCodec(Codec):
    def identify(self, data: bytes, sender: Side, kind: str) -> MessageType:
        return _DATA


class Raw(Protocol):
    name = "raw"
    doc = "Bytes as they come, over TCP, TLS or UDP"
    types = (_DATA,)

    def codec(self, connection: Connection) -> Codec:
        return _RawCodec(connection)


protocol = Raw()
