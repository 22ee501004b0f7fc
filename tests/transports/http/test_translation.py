import pytest

from midwire.grammar import HttpHead
from midwire.transports.http import Site, Translation

SITES = Translation(Site("localhost:9000", False), Site("play.game.test", True))


@pytest.mark.parametrize(
    ("line", "translated"),
    [
        ("hOST:localhost:9000", "hOST:play.game.test"),
        ("Origin: http://LocalHost:9000", "Origin: https://play.game.test"),
        ("Origin: http://127.0.0.1:9000", "Origin: https://play.game.test"),
        ("Referer: http://localhost:9000/a?b", "Referer: https://play.game.test/a?b"),
        ("Origin: http://localhost:9001", None),
        ("Origin: http://localhost", None),
        ("Origin: http://localhost:9000.evil.test", None),
        ("Referer: http://localhost:9000@evil.test/", None),
        ("Referer: http://evil.test/http://localhost:9000/", None),
        ("Origin: null", None),
    ],
)
def test_a_request(line, translated):
    head = "GET / HTTP/1.1\r\n{}\r\n\r\n"
    sent = SITES.request(HttpHead(head.format(line).encode()))
    assert sent.decode() == head.format(translated or line)


@pytest.mark.parametrize(
    ("line", "translated"),
    [
        ("Location: https://play.game.test:443/a", "Location: http://localhost:9000/a"),
        ("Location: wss://play.game.test?a", "Location: ws://localhost:9000?a"),
        ("Location: //play.game.test/a", "Location: //localhost:9000/a"),
        ("Refresh: 1; url=https://play.game.test/", "Refresh: 1; url=http://localhost:9000/"),
        ("Location: https://login.game.test/", None),
        ("Location: https://play.game.test:8443/", None),
        ("Location: /a", None),
        ("Set-Cookie: a=b; Domain=.game.test; Path=/; Secure", "Set-Cookie: a=b; Path=/"),
        ("Set-Cookie: a=b; domain=ame.test", None),
        ("Set-Cookie: __Host-a=b; Secure", None),
    ],
)
def test_a_response(line, translated):
    head = "HTTP/1.1 302 Found\r\n{}\r\n\r\n"
    sent = SITES.response(HttpHead(head.format(line).encode()))
    assert sent.decode() == head.format(translated or line)
