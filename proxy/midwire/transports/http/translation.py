"""`Host`, and what goes with it.

The client knows the site by midwire's address and the server by its own, and each checks what the
other says against that. So a URL that names the site is put into the receiver's terms. One that
names any other site stays as it is, or a foreign page would pass the server's `Origin` check.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from ...address import Address
from ...grammar import HttpHead

_URL = re.compile(r"(?:(http|ws)(s?):)?//([^/?#\s]*)(.*)", re.IGNORECASE | re.DOTALL)
_AUTHORITY = re.compile(r"(.*?)(?::([0-9]{1,5}))?", re.DOTALL)
_REFRESH_URL = re.compile(r"""(?<=[=;'" ])(?:https?:)?//[^/?#\s'"]*""", re.IGNORECASE)
_DOMAIN = re.compile(r";[ \t]*domain[ \t]*=[ \t]*\.?([^;\s]*)[ \t]*", re.IGNORECASE)
_SECURE = re.compile(r";[ \t]*secure[ \t]*(?=;|$)", re.IGNORECASE)
_NEEDS_SECURE = re.compile(r"^__(?:host|secure)-|samesite[ \t]*=[ \t]*none|partitioned", re.I)
_URL_HEADERS = ("location", "content-location", "access-control-allow-origin")
_LOOPBACK = frozenset({"localhost", "127.0.0.1", "[::1]"})


class Site(NamedTuple):
    authority: str
    """As `Host` spells it."""
    is_secure: bool

    @staticmethod
    @lru_cache(64)
    def at(address: Address, name: str = "") -> "Site":
        """`name` stands in for the address's own host."""
        if not address.port:  # a Unix socket
            return Site(name or "localhost", address.secure)
        host = name or address.host
        authority = Address(host if host.isascii() else host.encode("idna").decode(), address.port)
        usual_port = ":443" if address.secure else ":80"
        return Site(authority.authority.removesuffix(usual_port), address.secure)


class Translation(NamedTuple):
    """Between the site as the client named it, and as the server knows it."""

    client: Site
    server: Site

    def request(self, head: HttpHead) -> HttpHead:
        move = self._for_server
        head = head.edited({"host": self._host, "origin": move, "referer": move})
        return head if head.target.startswith("/") else head.with_target(move(head.target))

    def response(self, head: HttpHead) -> HttpHead:
        edits = dict.fromkeys(_URL_HEADERS, self._for_client)
        return head.edited({**edits, "refresh": self._refresh, "set-cookie": self._cookie})

    def _host(self, _named: str) -> str:
        return self.server.authority

    def _for_server(self, url: str) -> str:
        return _moved(url, self.client, self.server)

    def _for_client(self, url: str) -> str:
        return _moved(url, self.server, self.client)

    def _refresh(self, value: str) -> str:
        return _REFRESH_URL.sub(lambda url: self._for_client(url[0]), value, count=1)

    def _cookie(self, cookie: str) -> str:
        """A client discards a cookie for another domain, and sends a secure one only over TLS."""
        domain = _DOMAIN.search(cookie)
        if domain and _covers(domain[1], self.server) and not _covers(domain[1], self.client):
            cookie = _DOMAIN.sub("", cookie)
        if self.server.is_secure and not (self.client.is_secure or _NEEDS_SECURE.search(cookie)):
            cookie = _SECURE.sub("", cookie)
        return cookie


def names_a_site(response: HttpHead) -> bool:
    """Whether it has any header that `Translation.response` looks at."""
    return any(map(response.values, (*_URL_HEADERS, "refresh", "set-cookie")))


@lru_cache(64)
def _moved(url: str, old: Site, new: Site) -> str:
    parts = _URL.fullmatch(url)
    if not parts:
        return url
    scheme, secure, authority, rest = parts.groups()
    named = Site(authority, bool(secure) if scheme else old.is_secure)
    if not _is_same_place(named, old):
        return url
    if not scheme:
        return f"//{new.authority}{rest}"
    return f"{scheme}{'s' if new.is_secure else ''}://{new.authority}{rest}"


def _is_same_place(one: Site, other: Site) -> bool:
    (host, port), (other_host, other_port) = _host_and_port(one), _host_and_port(other)
    return port == other_port and (host == other_host or {host, other_host} <= _LOOPBACK)


def _covers(domain: str, site: Site) -> bool:
    return f".{_host_and_port(site)[0]}".endswith(f".{domain.lower()}")


@lru_cache(64)
def _host_and_port(site: Site) -> tuple[str, int]:
    parts = _AUTHORITY.fullmatch(site.authority.lower())
    assert parts
    return parts[1], int(parts[2] or (443 if site.is_secure else 80))
