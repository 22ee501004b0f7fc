"""The lines of a capture, as docs/capture-format.md defines them.

Every other format is read as these lines too, and written from them.
"""

import codecs
import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct, field

from ..grammar import SIDES, Side
from ..pipeline.connection import Transport
from ..pipeline.leads import RouteMark
from ..render import shortened

VERSION = 1
UNNUMBERED = -1

Steps = tuple[Any, ...]

LATEST_TIME = 253_402_000_000  # the year 9999, past which no date can be shown
Time = Annotated[float, Meta(ge=0, le=LATEST_TIME)]

_TRAFFIC_EVENTS = ("request", "response", "body", "ping", "pong", "close-frame", "opaque")

S = TypeVar("S", bound=Struct)


class Header(Struct, omit_defaults=True):
    midwire: str
    version: int
    id: str = ""
    protocol: str = ""
    grammar: str = ""
    options: dict[str, str] = {}
    secret: tuple[str, ...] = ()
    follow: tuple[str, ...] = ()
    name_key: str | None = None
    max_message_size: int = 0
    notes: dict[str, Any] = {}


class StoredChange(Struct, omit_defaults=True):
    path: Steps
    by: str
    old: Any = UNSET
    new: Any = UNSET


class Disposition(Struct, omit_defaults=True):
    """What became of a message. A line has one only if there is something to tell."""

    sent: str | None = None
    changes: tuple[StoredChange, ...] = ()
    dropped: bool = False
    """It was not sent: a plugin dropped it, unless `undelivered` gives another reason."""
    undelivered: str = ""
    injected: bool = False
    by: str = ""
    overtook: int = 0
    remarks: tuple[str, ...] = ()
    hidden: tuple[Steps, ...] = ()
    parts: tuple["Disposition", ...] = ()


class Line(Struct, omit_defaults=True, gc=False):
    time: Time = 0.0
    conn: int = UNNUMBERED
    sender: Side | None = field(default=None, name="from")
    name: str = ""
    event: Annotated[str, Meta(pattern=r"\A[a-z-]{0,32}\Z")] = ""
    kind: Literal["binary", "text", "partial", "content"] = "binary"
    hex: str | None = None
    text: str = ""
    transport: Transport | None = None
    client: str = ""
    server: str = ""
    listen: str = ""
    alpn: tuple[str, ...] = ()
    route: RouteMark | None = None
    disposition: Disposition | None = field(default=None, name="fate")
    masked: int = 0
    """The number under which FILE.secrets holds the true line."""

    @property
    def arrived(self) -> bytes:
        return bytes.fromhex(self.hex or "")

    @property
    def sent(self) -> bytes:
        """What the receiver got, if it `was_sent`."""
        edited = self.disposition.sent if self.disposition else None
        return self.arrived if edited is None else bytes.fromhex(edited)

    @property
    def was_sent(self) -> bool:
        """Whether this is traffic that reached its peer, and no mere report."""
        if self.sender is None or (self.event and self.event not in _TRAFFIC_EVENTS):
            return False
        return not (self.disposition and self.disposition.dropped)


def gap(time: float, conn: int, sender: Side, size: int) -> Line:
    return Line(
        time,
        conn,
        sender,
        event="gap",
        text=f"{size} {'byte is' if size == 1 else 'bytes are'} missing",
    )


def size_of_gap(line: Line) -> int:
    size = line.text.partition(" ")[0]
    return int(size) if size.isdecimal() else 1


_encode_lines = msgspec.json.Encoder().encode_lines


# msgspec refuses a lone surrogate, which a name or an edit may hold. The standard library does not.
def encode(lines: Sequence[Struct]) -> bytes:
    try:
        return _encode_lines(lines)
    except UnicodeEncodeError:
        texts = (json.dumps(each, separators=(",", ":")) for each in msgspec.to_builtins(lines))
        return "".join(f"{text}\n" for text in texts).encode()


def is_blank(text: bytes) -> bool:
    return not text.removeprefix(codecs.BOM_UTF8).strip()


def decode(text: bytes, type: type[S]) -> S:
    """Raises ValueError."""
    try:
        fields = json.loads(text.decode("utf-8-sig"))
        if isinstance(fields, dict) and "from" in fields:
            fields["from"] = _side(fields["from"])
        return msgspec.convert(fields, type, strict=False)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise ValueError(_not_json(error)) from None
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _side(value: Any) -> str | None:
    side = None if value is None else str(value).strip().lower()
    if side not in (None, *SIDES):
        raise ValueError(f"`from` is {shortened(ascii(value), 40)}; write client or server")
    return side


def _not_json(error: json.JSONDecodeError) -> str:
    text = error.doc.strip()
    if "}\r{" in text:
        return "its lines end in CR alone; save it with LF or CRLF"
    if text == "{" or text.startswith("["):
        whole = "'.[]'" if text.startswith("[") else "."
        return f"each line should be one whole JSON object (`jq -c {whole}` writes a file so)"
    if not text.startswith("{"):
        return f"it is not JSON, but begins {shortened(ascii(text), 24)}"
    return f"not JSON at column {error.colno}: {error.msg}"
