"""One packet of Socket.IO 5 over Engine.IO 4, as a Construct field.

https://socket.io/docs/v4/engine-io-protocol/ and https://socket.io/docs/v4/socket-io-protocol/

    4 5 1- /chat, 12 ["upload",{"_placeholder":true,"num":0}]
    | | |  |      |  payload
    | | |  |      ack
    | | |  namespace
    | | how many attachments follow, each as a packet of its own
    | Socket.IO's type
    Engine.IO's type; only a 4 has the parts between it and the payload

An event with the name of another packet is known as `event_ack` and so on.
"""

import binascii
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..errors import DecodeError, EncodeError
from ..fields import shapes
from ..fields.paths import ABSENT, Fields, walk
from . import engineio, exact_json
from .base import Length, Span
from .definition.wrapping import first_bad_byte
from .format import Format

_NAMES = {
    b"0": "engine_open",
    engineio.CLOSE: "engine_close",
    engineio.PING: "engine_ping",
    engineio.PONG: "engine_pong",
    engineio.UPGRADE: "engine_upgrade",
    engineio.NOOP: "engine_noop",
    b"40": "connect",
    b"41": "disconnect",
    b"43": "ack",
    b"44": "connect_error",
    b"46": "ack",
    b"b": "attachment",
}
_TYPES = {name: type for type, name in reversed(_NAMES.items())}
_EVENTS = (b"42", b"45")
_ACKS = (b"43", b"46")
_WITH_ATTACHMENTS = {b"42": b"45", b"43": b"46"}
_WITH_PLAIN_TEXT = (engineio.CLOSE, engineio.PING, engineio.PONG, engineio.UPGRADE, engineio.NOOP)
_LONGEST_NAME = 100

_HEAD = re.compile(
    rb"(?P<engine>[0-35-6])"
    rb"|(?:(?P<plain>4[0-4])|(?P<binary>4[56])(?P<count>\d{1,9})-)"
    rb"(?:(?P<namespace>/[^,]*+),?)?(?P<ack>\d{1,100}+)?"
)
_EVENT_NAME = re.compile(rb'\s*+\[\s*+("(?:[^"\\]++|\\.)*+"|-?\d[-+.\deE]*+)', re.DOTALL)
_NAMESPACE = re.compile("/[^,\x1e]*")
_COUNT = shapes.Integer(1)


class _PacketHead(NamedTuple):
    type: bytes
    attachments: int = 0
    namespace: Any = ABSENT
    ack: Any = ABSENT

    def as_bytes(self) -> bytes:
        count = f"{self.attachments}-" if self.type in _WITH_ATTACHMENTS.values() else ""
        namespace = "" if self.namespace is ABSENT else f"{self.namespace},"
        ack = "" if self.ack is ABSENT else self.ack
        return self.type + _as_bytes(f"{count}{namespace}{ack}")


class SocketIo(Format):
    """A text packet: its `args`, and its `namespace` and `ack` where it has them.

    `name` says what a new packet is: an event, or one such as `connect` or `engine_ping`.
    `argument` is the shape of each of its `args`.
    """

    is_text = is_map = has_verbatim_text = True

    def __init__(self, name: str = "message", argument: shapes.Shape = shapes.ANYTHING) -> None:
        super().__init__()
        self._type = _TYPES.get(name, b"42")
        bare = name.removeprefix("event_")
        self._name = bare if bare in _TYPES else name
        fields: dict[str, shapes.Shape] = {}
        if self._type.startswith(b"4"):
            fields["namespace"] = shapes.Text(optional=True, doc="absent for the main one, /")
        if self._type in _WITH_ATTACHMENTS:
            doc = "the number that ties an event to its ack"
            fields["ack"] = shapes.Integer(0, optional=self._type not in _ACKS, doc=doc)
        self.shape = shapes.Record(fields | {"args": shapes.ListOf(argument)})

    @staticmethod
    def name_of(data: bytes) -> str:
        """A packet's event, or else its type. The rest of it is not read."""
        head = _HEAD.match(data)
        if data[:2] not in _EVENTS:
            return _NAMES.get(data[:1]) or _NAMES.get(data[:2], "malformed")
        try:
            name = str(_event(data[head.end() :])) if head else "malformed"
        except DecodeError:
            return "malformed"
        if name in _TYPES:
            return f"event_{name}"
        return name if 0 < len(name) <= _LONGEST_NAME and name.isprintable() else "event"

    @staticmethod
    def attachments_of(data: bytes) -> int:
        """How many attachments a packet announces."""
        head = _HEAD.match(data)
        return int(head["count"] or 0) if head else 0

    def decode(self, data: bytes) -> Fields:
        if not data.isascii() and (offset := first_bad_byte(data)) is not None:
            raise DecodeError("a text packet must be UTF-8", offset=offset)
        head, start = _read_head(data)
        fields: Fields = {}
        if head.namespace is not ABSENT:
            fields["namespace"] = head.namespace
        if head.ack is not ABSENT:
            fields["ack"] = head.ack
        try:
            fields["args"] = _read_args(head.type, data[start:])
        except DecodeError as error:
            raise type(error)(error.reason, "args", start + error.offset) from None
        return fields

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        if original is not None:
            return self.edit(fields, self.decode(original), original, force)
        fields = {"args": []} | fields
        head = _PacketHead(
            self._type, 0, fields.get("namespace", ABSENT), fields.get("ack", ABSENT)
        )
        if head.type in _WITH_ATTACHMENTS and (count := len(_placeholders(fields["args"]))):
            head = head._replace(type=_WITH_ATTACHMENTS[head.type], attachments=count)
        if not force:
            _check(head, fields)
        payload = _payload(head.type, self._name, fields["args"])
        return head.as_bytes() + _written(head.type, payload, force)

    def edit(self, fields: Any, was: Fields, original: bytes, force: bool = False) -> bytes:
        """The count of attachments stays, since they follow whatever becomes of `args`."""
        old, start = _read_head(original)
        head = old._replace(
            namespace=fields.get("namespace", ABSENT), ack=fields.get("ack", ABSENT)
        )
        if not force:
            _check(head, fields, was)
        body = original[start:]
        event = _event(body) if head.type in _EVENTS else None
        before = _payload(head.type, event, was["args"])
        after = _payload(head.type, event, fields.get("args", ABSENT))
        if head.type in _WITH_PLAIN_TEXT or before is ABSENT or after is ABSENT:
            body = _written(head.type, after, force)
        else:
            body = exact_json.edit(after, before, body, force)
        # A namespace that nothing followed may lack its comma.
        is_head_kept = head == old and (start < len(original) or not body)
        return (original[:start] if is_head_kept else head.as_bytes()) + body

    def spans(self, data: bytes) -> list[Span]:
        head = _HEAD.match(data)
        if not head:
            return []
        spans = [Span((key,), *head.span(key)) for key in ("namespace", "ack") if head[key]]
        start, type = head.end(), _type_of(head)
        spans.append(Span(("args",), start, len(data)))
        is_list = type in _EVENTS or type in _ACKS
        if not is_list and start < len(data):
            spans.append(Span(("args", 0), start, len(data)))
        for path, begin, end in [] if type in _WITH_PLAIN_TEXT else exact_json.spans(data[start:]):
            if not is_list:
                path = (0, *path)
            elif type in _EVENTS:
                if not isinstance(path[0], int) or path[0] == 0:
                    continue
                path = (path[0] - 1, *path[1:])
            spans.append(Span(("args", *path), start + begin, start + end))
        return spans

    def lengths(self, data: bytes) -> Sequence[Length]:
        count = self.attachments_of(data)
        return [Length((), count, _COUNT, 0)] if count else []

    def with_length(self, data: bytes, length: Length, value: int) -> bytes:
        return b"%b%d%b" % (data[:2], value, data[data.index(b"-") :])


class _Base64Attachment(Format):
    is_text = is_map = True
    shape = shapes.Record({"data": shapes.Bytes()})

    def decode(self, data: bytes) -> Fields:
        try:
            return {"data": binascii.a2b_base64(data[1:], strict_mode=True)}
        except binascii.Error:
            raise DecodeError("not base64", "data", 1) from None

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        if original is not None and self.decode(original) == fields:
            return original
        return engineio.as_text(_contents(fields, force))

    def spans(self, data: bytes) -> list[Span]:
        return [Span(("data",), 1, len(data))]


class SocketIoAttachment(Format):
    """The bytes for one placeholder: a binary frame, or `b` and base64 where only text can go."""

    is_map = has_verbatim_text = True
    shape = _Base64Attachment.shape
    as_text = _Base64Attachment()

    def decode(self, data: bytes) -> Fields:
        return {"data": data}

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        return _contents(fields, force)

    def spans(self, data: bytes) -> list[Span]:
        return [Span(("data",), 0, len(data))]


def _contents(fields: Fields, force: bool) -> bytes:
    data = fields.get("data", b"")
    if not force and (list(fields) != ["data"] or not isinstance(data, bytes)):
        raise EncodeError("an attachment's only field is data, which takes bytes")
    return _as_bytes(data)


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    try:
        return str(value).encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise EncodeError("a text message must be UTF-8") from None


def _type_of(head: re.Match[bytes]) -> bytes:
    return head["engine"] or head["plain"] or head["binary"]


def _read_head(data: bytes) -> tuple[_PacketHead, int]:
    """The head, and where the payload starts."""
    head = _HEAD.match(data)
    if not head:
        if data[:2] in _WITH_ATTACHMENTS.values():
            raise DecodeError("expected a count of attachments and a dash", offset=2)
        raise DecodeError("not a packet type", offset=int(data[:1] == b"4"))
    _, _, _, count, namespace, ack = head.groups()
    namespace = namespace.decode(errors="surrogateescape") if namespace else ABSENT
    read = _PacketHead(_type_of(head), int(count or 0), namespace, int(ack) if ack else ABSENT)
    return read, head.end()


def _event(body: bytes) -> Any:
    """The name that an event's payload begins with: text or a number."""
    name = _EVENT_NAME.match(body)
    if not name:
        raise DecodeError("expected a list that begins with the event's name")
    return exact_json.decode(name[1])


def _read_args(type: bytes, body: bytes) -> list[Any]:
    if type in _EVENTS or type in _ACKS:
        payload = exact_json.decode(body)
        if not isinstance(payload, list):
            raise DecodeError("expected a list")
        if type in _ACKS:
            return payload
        if not _EVENT_NAME.match(body):
            raise DecodeError("expected the event's name", offset=1)
        return payload[1:]
    if not body:
        return []
    if type in _WITH_PLAIN_TEXT:
        return [body.decode(errors="surrogateescape")]
    return [exact_json.decode(body)]


def _payload(type: bytes, event: Any, args: Any) -> Any:
    """The one value that holds `args` on the wire, or ABSENT."""
    if not isinstance(args, list) or type in _ACKS:
        return args
    if type in _EVENTS:
        return [event, *args]
    if not args:
        return ABSENT
    return args[0] if len(args) == 1 else args


def _written(type: bytes, payload: Any, force: bool) -> bytes:
    if payload is ABSENT:
        return b""
    if type in _WITH_PLAIN_TEXT:
        return _as_bytes(payload)
    return exact_json.encode(payload, None, force)


def _placeholders(args: Any) -> list[Any]:
    """The number in each."""
    records = (value for _, value in walk({"args": args}) if isinstance(value, dict))
    return [each.get("num") for each in records if each.get("_placeholder") is True]


def _check(head: _PacketHead, fields: Fields, was: Fields | None = None) -> None:
    """Refuse what the peer would read as something else, or hang up on."""
    allowed = ("args", "namespace", "ack") if head.type.startswith(b"4") else ("args",)
    for key in fields:
        if key not in allowed:
            raise EncodeError(f"there is no field {key!r}; there is only {', '.join(allowed)}")
    if was and fields == was:
        return
    args, namespace, ack = fields.get("args"), head.namespace, head.ack
    if not isinstance(args, list):
        raise EncodeError("args should be a list")
    is_one_item = len(args) == 1 and isinstance(args[0], dict | str)
    if args and head.type not in _EVENTS and head.type not in _ACKS and not is_one_item:
        raise EncodeError("args should hold one object or text at most")
    if head.type in _WITH_PLAIN_TEXT and args and "\x1e" in str(args[0]):
        raise EncodeError("args cannot hold the character that separates packets")
    if namespace is not ABSENT and not _NAMESPACE.fullmatch(str(namespace)):
        raise EncodeError("namespace should begin with a slash, and have no comma")
    if ack is not ABSENT and not (type(ack) is int and ack >= 0):
        raise EncodeError("ack should be an integer, 0 or more")
    for number in _placeholders(args) if head.attachments else ():
        if type(number) is not int or not 0 <= number < head.attachments:
            raise EncodeError(f"a placeholder's num should be 0 to {head.attachments - 1}")
