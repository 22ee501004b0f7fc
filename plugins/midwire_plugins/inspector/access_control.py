"""What every request must pass: the right host, the right origin and the token.

The link's token is traded for a cookie, so that it can leave the address bar. A browser sends
cookies to every port of a host, the proxied server's too, so this one is tied to a random path
that no other server knows.
"""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_COOKIE = "midwire"
# Any port will do, for those who come through `ssh -L`.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


class AccessControl:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.token = secrets.token_urlsafe(24)
        self._cookie = secrets.token_urlsafe(24)
        self._home = "/" + secrets.token_hex(8)
        self._ticket = ""

    def issue_ticket(self) -> str:
        """A token that works once, for a command line that other users can read."""
        self._ticket = secrets.token_urlsafe(24)
        return self._ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        refusal = self._refusal(request)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if not refusal and "token" in request.query_params:
                    headers["set-cookie"] = (
                        f"{_COOKIE}={self._cookie}; Path={self._home}/; HttpOnly; SameSite=Strict"
                    )
            await send(message)

        if not refusal:
            inside = {"path": scope["path"].removeprefix(self._home), "home": self._home}
            await self._app({**scope, **inside}, receive, send_guarded)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse(refusal + "\n", 403)(scope, receive, send_guarded)

    def _refusal(self, request: HTTPConnection) -> str:
        host = request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return "The inspector answers only as 127.0.0.1 or localhost."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "The inspector answers only its own page."
        offered = request.query_params.get("token")
        if _same(offered, self._ticket):
            self._ticket = ""
        elif not (_same(offered, self.token) or _same(request.cookies.get(_COOKIE), self._cookie)):
            return "Open the link that midwire printed, with its token. Each run has a new one."
        return ""


def _same(offered: str | None, right: str) -> bool:
    return bool(offered and secrets.compare_digest(offered.encode(), right.encode()))
