"""The cookies of a replayed client: those that the live server sets, for those that were set."""

from collections.abc import Callable

from ..grammar import HttpHead
from ..pipeline.connection import Connection

_MOST = 4096


class Cookies:
    """A recording may hold several users, so a cookie is known by its value, not by its name."""

    def __init__(self) -> None:
        self._live: dict[str, str] = {}
        """By the recorded `name=value`."""

    @classmethod
    def of(cls, connection: Connection) -> "Cookies":
        """Those of its run."""
        cookies: Cookies = connection.pipeline.shared.setdefault(cls, cls())
        return cookies

    def learn(self, recorded: HttpHead, live: HttpHead) -> None:
        """From two responses to the same request."""
        new = _set_by(live)
        for name, cookie in _set_by(recorded).items():
            if name in new:
                self._live.pop(cookie, None)
                self._live[cookie] = new[name]
        while len(self._live) > _MOST:
            del self._live[next(iter(self._live))]

    def renewed(self, request: HttpHead, otherwise: Callable[[str], str]) -> HttpHead:
        """`otherwise` renews a cookie that no response has set."""

        def renew(header: str) -> str:
            cookies = [each.strip() for each in header.split(";")]
            live = [self._live.get(cookie) or otherwise(cookie) for cookie in cookies]
            return header if live == cookies else "; ".join(live)

        return request.edited({"cookie": renew})


def with_cookies_from(response: HttpHead, request: HttpHead) -> HttpHead:
    """`request` as a browser would send it after `response`."""
    if not (new := _set_by(response)):
        return request
    sent = [each.strip() for header in request.values("cookie") for each in header.split(";")]
    cookies = {cookie.partition("=")[0]: cookie for cookie in sent} | new
    return request.with_header("Cookie", "; ".join(cookies.values()))


def _set_by(response: HttpHead) -> dict[str, str]:
    cookies = [each.partition(";")[0].strip() for each in response.values("set-cookie")]
    return {cookie.partition("=")[0]: cookie for cookie in cookies}
