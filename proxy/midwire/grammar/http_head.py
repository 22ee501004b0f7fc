"""The head of an HTTP/1 request or response."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from urllib.parse import parse_qsl

HeaderEdit = Callable[[str], str | None]
"""From a header's value to its new one. None removes the line."""

_VALUE = r"[^\r\n]*+(?:\r?\n[ \t][^\r\n]*+)*+"
_FIELD = re.compile(rf"\n([^:\s]++):[ \t]*+({_VALUE})")
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\n"


class HttpHead(bytes):
    """The bytes up to the blank line, and what they say. Nothing is checked here.

    An edit gives a new head that differs only in the lines concerned.
    """

    method: str
    target: str
    """A request's path and query."""
    version: str
    status: int
    """0 for a request."""
    _values: dict[str, list[str]] | None = None
    """Read on first use: most edited heads are only sent."""

    def __init__(self, data: bytes) -> None:
        line = data.lstrip(b"\r\n").partition(b"\n")[0].rstrip().decode("latin-1")
        first, second, third, *_ = *line.split(" ", 2), "", ""
        if first.startswith("HTTP/"):
            self.method, self.target, self.version = "", "", first
            self.status = int(second) if len(second) == 3 and second.isdecimal() else 0
        else:
            self.method, self.target, self.version, self.status = first, second, third, 0

    def _read_headers(self) -> dict[str, list[str]]:
        values: dict[str, list[str]] = {}
        for name, value in _FIELD.findall(self.decode("latin-1").lstrip("\r\n")):
            values.setdefault(name.lower(), []).append(value.rstrip(" \t"))
        self._values = values
        return values

    @classmethod
    def of(cls, data: bytes) -> "HttpHead":
        return data if isinstance(data, HttpHead) else cls(data)

    @property
    def names(self) -> list[str]:
        """Of its headers, in lower case."""
        return list(self._values or self._read_headers())

    def values(self, name: str) -> list[str]:
        """Of each header called `name`, which is given in lower case."""
        return (self._values or self._read_headers()).get(name, [])

    def header(self, name: str) -> str:
        """The `values` as one, or "" if there is none."""
        return ", ".join(self.values(name))

    def tokens(self, name: str) -> list[str]:
        """The items of a header that is a list, in lower case."""
        values = self.values(name)
        if not values:
            return []
        return [item.strip(" \t") for item in ",".join(values).lower().split(",")]

    @property
    def host(self) -> str:
        return self.header("host")

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def media_type(self) -> str:
        return self.header("content-type").partition(";")[0].strip().lower()

    @property
    def names_websocket(self) -> bool:
        """Whether it asks for, or agrees to, the upgrade to WebSocket."""
        return "websocket" in self.tokens("upgrade")

    @property
    def is_interim(self) -> bool:
        """Whether another response to the same request follows, as after 100 Continue."""
        return 100 <= self.status < 200 and self.status != 101

    @property
    def is_http2_preface(self) -> bool:
        return self == _HTTP2_PREFACE

    def edited(self, edits: Mapping[str, HeaderEdit]) -> "HttpHead":
        """With what each edit makes of the values of the header that it stands under."""

        def edit_line(line: re.Match[bytes]) -> bytes:
            value = edits[line[2].decode().lower()](line[3].decode("latin-1"))
            return b"" if value is None else line[1] + value.encode("latin-1") + line[4]

        data = _lines_called(*edits).sub(edit_line, self)
        return self if data == self else HttpHead(data)

    def without(self, name: str) -> "HttpHead":
        return self.edited({name: remove}) if self.values(name) else self

    def with_header(self, name: str, value: str) -> "HttpHead":
        """With this as the last line, in place of any of that name."""
        line = f"\r\n{name}: {value}\r\n\r\n".encode("latin-1")
        return HttpHead(self.without(name.lower()).rstrip(b"\r\n") + line)

    def with_target(self, target: str) -> "HttpHead":
        if target == self.target:
            return self
        old, new = (f" {each}".encode("latin-1") for each in (self.target, target))
        return HttpHead(self.replace(old, new, 1))


def remove(_value: str) -> None:
    """The `HeaderEdit` that removes a header."""


@cache
def _lines_called(*names: str) -> re.Pattern[bytes]:
    return re.compile(rf"(\n({'|'.join(names)}):[ \t]*)({_VALUE})(\r?)(?=\n)".encode(), re.I)
