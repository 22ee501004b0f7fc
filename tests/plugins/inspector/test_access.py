"""Who may reach the inspector, and how it starts and stops."""

import http.client
import json
import os
import pty
import re
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.command import MIDWIRE
from tests.support.inspector import socket_url


def get(link, target, **headers):
    connection = http.client.HTTPConnection(urlsplit(link).netloc)
    connection.request("GET", target, headers=headers)
    with connection.getresponse() as response:
        response.text = response.read().decode()
    connection.close()
    return response


def test_everything_needs_the_token_the_host_and_the_origin(inspect):
    link = inspect("tetrinet").link
    query = "?" + urlsplit(link).query
    assert urlsplit(link).hostname == "127.0.0.1"
    page = get(link, "/" + query)
    assert page.status == 200
    assert query[7:] not in page.text + str(page.headers)
    assert "default-src 'none'; script-src 'self';" in page.headers["content-security-policy"]
    assert page.headers["referrer-policy"] == "no-referrer"

    script = re.search(r'src="(\S+main.js)"', page.text)[1]
    cookie, path = page.headers["set-cookie"].split("; ")[:2]
    assert script.startswith(path.removeprefix("Path=")) and path != "Path=/"
    assert get(link, script, Cookie=cookie).status == 200
    for target in "/", script, "/static/main.js", "/capture.jsonl", "/nowhere":
        for wrong in "", "?token=", "?token=guess", "?token=%C3%A9", query[:-1]:
            assert get(link, target + wrong).status == 403
        assert get(link, target, Cookie="midwire=guess").status == 403
        assert get(link, target + query, Host="rebound.test").status == 403
        assert get(link, target + query, Origin="http://127.0.0.1:1").status == 403
    for outside in "..%2Fgate.py", "../gate.py", "index.html":
        assert get(link, f"/static/{outside}{query}").status == 404

    url = socket_url(link)
    for target, origin in (url.split("?")[0], None), (url, "http://other.test"), (url, "null"):
        with pytest.raises(InvalidStatus, match="403"), connect(target, origin=origin, proxy=None):
            pass
    with socket.create_connection(("127.0.0.1", urlsplit(link).port)) as sock:
        rebound = url.replace("127.0.0.1", "rebound.test")
        with pytest.raises(InvalidStatus, match="403"), connect(rebound, sock=sock):
            pass


def test_a_port_in_use_is_a_clear_mistake(cli, peers):
    port = peers.server().port
    complaint = cli.refuses("run", "raw", "--listen", 0, "--to", f"127.0.0.1:{port}", "--ui", port)
    assert f"--ui: cannot listen on port {port}: address already in use" in complaint


def test_a_page_that_stopped_reading_holds_neither_traffic_nor_the_exit(inspect):
    run = inspect("lines")
    line = b"x" * 900_000 + b"\n"
    run.client.send(line)
    run.server.expect(line)
    run.talk().wait_for_total(2)
    with connect(socket_url(run.link), max_queue=1, max_size=None, compression=None) as stuck:
        for _ in range(12):
            stuck.send(json.dumps({"id": 1, "ask": "select", "with": {"position": 1}}))
        for _ in range(2000):
            run.client.send(b"ping\n")
            run.server.expect(b"ping\n")
        stuck.close_timeout = 0
        assert "error" not in run.proxy.stop().stderr.text


def test_a_browser_is_opened_at_a_terminal_with_a_link_that_works_once(cli, peers):
    os.mkfifo(opened := cli.folder / "opened")
    cli.write("browser", f'#!/bin/sh\necho "$1" > {opened}\n').chmod(0o700)
    env = cli.env | {"DISPLAY": ":99", "BROWSER": str(cli.folder / "browser")}
    command = [MIDWIRE, "run", "raw", "--listen", "0", "--to", f"127.0.0.1:{peers.dead_port()}"]
    screen, terminal = pty.openpty()
    with subprocess.Popen([*command, "--ui"], stdin=terminal, stderr=terminal, env=env) as proxy:
        try:
            link = opened.read_text().strip()
            target = "/?" + urlsplit(link).query
            assert [get(link, target).status for _ in range(2)] == [200, 403]
        finally:
            proxy.terminate()
    os.close(screen)
    os.close(terminal)
