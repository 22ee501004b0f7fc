"""Addresses as users type them."""

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from .errors import UsageError, suggest

_SCHEMES = ("tcp", "tls", "udp", "ws", "wss", "socks5")
_ALIASES = {"http": "ws", "https": "wss"}
_LONGEST_UNIX_PATH = 107
_DEFAULT_PORTS = {"ws": 80, "wss": 443}


@dataclass(frozen=True)
class Address:
    host: str
    """Or a Unix socket's path."""
    port: int
    scheme: str = ""
    """Empty where the user gave none, and the protocol decides."""
    target: str = ""
    """A WebSocket URL's path and query."""

    @classmethod
    def parse(cls, text: str, *, listening: bool = False) -> "Address":
        """Read `HOST:PORT`, `[V6]:PORT` or a URL. A place to listen may be a bare port."""
        if text.strip().lower().startswith("unix:"):
            return cls._unix(text.strip()[len("unix:") :].removeprefix("//"))
        scheme, _, rest = text.strip().rpartition("://")
        if scheme:
            scheme, _, rest = text.strip().partition("://")
        if listening and rest.lstrip(":").isdecimal():
            rest = f"127.0.0.1:{rest.lstrip(':')}"
        scheme = _ALIASES.get(scheme.lower(), scheme.lower())
        if scheme and scheme not in _SCHEMES:
            meant = {"ssl": "tls"}.get(scheme, scheme)
            raise UsageError(f"unknown scheme {scheme!r}; {suggest(meant, _SCHEMES)}")
        try:
            url = urlsplit(f"//{rest}")
            port = _DEFAULT_PORTS.get(scheme) if url.port is None else url.port
        except ValueError:
            port = None
        if port is None or not url.hostname or not (port or listening):
            shown = text.partition("?")[0].rpartition("@")[2]
            form = "PORT or HOST:PORT" if listening else "HOST:PORT"
            raise UsageError(
                f"{shown!r} is not an address; write {form}, such as localhost:9000 or "
                "[::1]:9000, with a port up to 65535"
            )
        if url.username is not None:
            raise UsageError("an address cannot hold a user name; the client sends its own login")
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        return cls(url.hostname, port, scheme, "" if target == "/" else target)

    @classmethod
    def of_socket(cls, sockaddr: Any) -> "Address":
        """From an address as the system gives it."""
        if isinstance(sockaddr, str | bytes):
            return cls(os.fsdecode(sockaddr).replace("\0", "@", 1), 0, "unix")
        return cls(sockaddr[0], sockaddr[1])

    @classmethod
    def _unix(cls, path: str) -> "Address":
        if not 0 < len(os.fsencode(path)) <= _LONGEST_UNIX_PATH:
            raise UsageError(f"write unix:PATH, with a path of up to {_LONGEST_UNIX_PATH} bytes")
        return cls(path, 0, "unix")

    @property
    def authority(self) -> str:
        if self.scheme == "unix":
            return f"unix:{self.host}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def secure(self) -> bool:
        return self.scheme in ("tls", "wss")

    def __str__(self) -> str:
        """Without the path, which may hold a token."""
        return (
            self.authority
            if self.scheme in ("", "tcp", "unix")
            else f"{self.scheme}://{self.authority}"
        )
