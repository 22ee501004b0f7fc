"""An address in a message's field: reading it, and spelling another in the same form. No I/O."""

import ipaddress
import re
from dataclasses import dataclass

from ..address import Address

LONGEST = 8192

_FORM = re.compile(
    r"""
    (?P<space> \s* )
    (?: (?P<scheme> [a-z][a-z0-9+.-]* ) :// (?P<user> [^/?\#@\s]* @ )? )?
    (?P<host> \[ [0-9a-f:.]+ \] | [a-z0-9_.-]{1,253} )?
    (?: : (?P<port> [0-9]{1,5} ) )?
    (?P<rest> (?: [/?\#] [!-~]* )? [\s\0]* )
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_PORT_ALONE = re.compile(r"(\s*)([0-9]{1,5})([\s\0]*)", re.ASCII)
_SCHEMES = {"http": "ws", "https": "wss", "ssl": "tls"} | {
    name: name for name in ("tcp", "tls", "udp", "ws", "wss")
}
_USUAL_PORTS = {"ws": 80, "wss": 443}
_WITHOUT_TLS = {"wss": "ws", "https": "http", "tls": "tcp", "ssl": "tcp"}


@dataclass(frozen=True)
class NamedAddress:
    port: int
    form: type[int] | type[str] | type[bytes]
    host: str = ""
    written_scheme: str = ""
    before: str = ""
    user: str = ""
    after: str = ""
    is_port_alone: bool = False

    @classmethod
    def read(cls, value: object) -> "NamedAddress | None":
        """From a port as a number or as text, `host:port` or a URL. None for all else."""
        named = None
        if isinstance(value, int) and not isinstance(value, bool):
            named = cls(value, int, is_port_alone=True)
        elif isinstance(value, str) and len(value) <= LONGEST:
            named = cls._from_text(value, str)
        elif isinstance(value, bytes) and len(value) <= LONGEST:
            named = cls._from_text(value.decode("latin-1"), bytes)
        return named if named and 0 < named.port <= 65535 else None

    @classmethod
    def _from_text(cls, text: str, form: type[str] | type[bytes]) -> "NamedAddress | None":
        if alone := _PORT_ALONE.fullmatch(text):
            return cls(int(alone[2]), form, before=alone[1], after=alone[3], is_port_alone=True)
        if not (found := _FORM.fullmatch(text)):
            return None
        scheme = found["scheme"] or ""
        port = int(found["port"] or _USUAL_PORTS.get(_SCHEMES.get(scheme.lower(), ""), 0))
        host = (found["host"] or "").strip("[]").lower()
        return cls(port, form, host, scheme, found["space"], found["user"] or "", found["rest"])

    @property
    def scheme(self) -> str:
        """As `Address` has it. Empty if it does not say what carries the messages."""
        return _SCHEMES.get(self.written_scheme.lower(), "")

    def leads_to(self, server: Address) -> Address:
        """What it means when `server` says it. What it leaves out is as for `server`."""
        host = self.host
        if not host or is_wildcard(host):
            host = "127.0.0.1" if server.scheme == "unix" else server.host
        target = self.after.strip(" \t\r\n\f\v\0").partition("#")[0]
        if target.startswith("?"):
            target = f"/{target}"
        return Address(host, self.port, self.scheme or ("tls" if server.secure else ""), target)

    def spell(self, host: str, port: int, *, secure: bool) -> int | str | bytes:
        """The same field, naming another place. With no TLS there, `wss` becomes `ws`."""
        if self.form is int:
            return port
        place = Address(host, port).authority if self.host else f":{port}"
        if self.is_port_alone:
            place = str(port)
        if scheme := self.written_scheme:
            scheme = scheme if secure else _WITHOUT_TLS.get(scheme.lower(), scheme)
            place = f"{scheme}://{self.user}{place}"
        text = self.before + place + self.after
        return text.encode("latin-1") if self.form is bytes else text


def is_wildcard(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_unspecified
    except ValueError:
        return False
