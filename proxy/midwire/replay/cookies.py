"""The cookies of a replayed client: those that the live server sets, for those that were set."""

from ..grammar import HttpHead

_MOST = 4096


class Cookies:
    """A recording may hold several users, so a cookie is known by its value, not by its name."""

    def __init__(self) -> None:
        self._live: dict[str, str] = {}
        """By the recorded `name=value`."""

    def learn(self, recorded: HttpHead, live: HttpHead) -> None:
        """From two responses to the same request."""
        new = _set_by(live)
        for name, cookie in _set_by(recorded).items():
            if name in new:
                self._live.pop(cookie, None)
                self._live[cookie] = new[name]
        while len(self._live) > _MOST:
            del self._live[next(iter(self._live))]

    def renewed(self, request: HttpHead) -> HttpHead:
        return request.edited({"cookie": self._renew}) if self._live else request

    def _renew(self, header: str) -> str:
        cookies = [each.strip() for each in header.split(";")]
        return "; ".join(self._live.get(cookie, cookie) for cookie in cookies)


def _set_by(response: HttpHead) -> dict[str, str]:
    cookies = [each.partition(";")[0].strip() for each in response.values("set-cookie")]
    return {cookie.partition("=")[0]: cookie for cookie in cookies}
