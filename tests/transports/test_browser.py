import http

import pytest

from tests.support.chromium import PATH, chromium
from tests.support.websocket import serving

TALK = """port => new Promise(resolve => {
    const socket = new WebSocket(`ws://127.0.0.1:${port}/game?room=1`, ["v2", "v1"]);
    const heard = [];
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
        socket.send('{"price": 1}');
        socket.send(new Uint8Array(300000));
    };
    socket.onmessage = ({data}) => heard.push(data.byteLength ?? data);
    socket.onclose = ({code, reason}) => resolve([socket.protocol, ...heard, code, reason]);
})"""


@pytest.fixture
def page():
    if PATH is None:
        pytest.skip("needs Chromium on PATH")
    with chromium() as browser:
        yield browser.new_page()


def test_a_page_in_chromium_talks_through_the_proxy(cli, page):
    requests = []

    def serve_page(connection, request):
        requests.append(request)
        if "Upgrade" in request.headers:
            return None
        response = connection.respond(http.HTTPStatus.OK, "a page")
        response.headers["Set-Cookie"] = "sid=1"
        return response

    def echo_twice(connection):
        assert connection.ping(b"t=1").wait(30)
        for _ in range(2):
            connection.send(connection.recv())
        connection.close(4001, "kicked")

    with serving(echo_twice, subprotocols=["v1"], process_request=serve_page) as port:
        proxy = cli.proxy("websocket", port, "--set", "client:*.price=2")
        page.goto(f"http://127.0.0.1:{proxy.port}/")
        assert page.evaluate(TALK, proxy.port) == ["v1", '{"price": 2}', 300_000, 4001, "kicked"]
    (upgrade,) = [request for request in requests if request.path == "/game?room=1"]
    assert upgrade.headers["Cookie"] == "sid=1"
