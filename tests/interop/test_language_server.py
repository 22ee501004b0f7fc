"""`json --framing content-length` in front of python-lsp-server."""

import json
import re
import socket
import subprocess
import sys

from tests.support.command import Running

FRAMING = ("--framing", "content-length")


def send(client, **fields):
    body = json.dumps({"jsonrpc": "2.0", **fields}, ensure_ascii=False).encode()
    client.send(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))


def answer_to(client, id):
    while True:
        size = re.search(rb"Content-Length: (\d+)", client.read_until(b"\r\n\r\n"))[1]
        message = json.loads(client.read(int(size)))
        if message.get("id") == id:
            return message["result"]


def test_edits_in_both_directions_change_the_lengths(cli, peers):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "pylsp", "-v", "--tcp", "--host=127.0.0.1", f"--port={port}"]
    env = cli.env | {"HOME": str(cli.folder), "XDG_CACHE_HOME": str(cli.folder)}
    with Running(command, cwd=cli.folder, env=env, stdout=subprocess.DEVNULL) as server:
        server.stderr.wait_for("Serving")
        rules = ['"textDocument/didOpen".params.textDocument.text=def größer(): pass']
        rules += ["server:*.result.serverInfo.name=a much longer name"]
        proxy = cli.proxy("json", port, *FRAMING, *(f"--set={rule}" for rule in rules))
        client = peers.connect(proxy.port)

        send(client, id=1, method="initialize", params={"rootUri": None, "capabilities": {}})
        assert answer_to(client, 1)["serverInfo"]["name"] == "a much longer name"
        document = {"uri": (cli.folder / "a.py").as_uri(), "languageId": "python", "version": 1}
        opened = {"textDocument": document | {"text": "x = 1"}}
        send(client, method="textDocument/didOpen", params=opened)
        send(client, id=2, method="textDocument/documentSymbol", params={"textDocument": document})
        assert [symbol["name"] for symbol in answer_to(client, 2)] == ["größer"]
        assert "0 undecodable" in proxy.stop().stderr.text
