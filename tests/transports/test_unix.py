import os
import socket
import stat
import sys

import pytest

from tests.support.command import PATIENCE
from tests.support.peers import Peer

ECHO = """
import os, socket, sys
if os.path.exists(sys.argv[1]):
    os.unlink(sys.argv[1])
server = socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1])
server.listen()
while True:
    with server.accept()[0] as client:
        while data := client.recv(99):
            client.sendall(data)
"""


@pytest.fixture
def unix(cli, peers, monkeypatch):
    """Paths are relative, since those of temporary folders can be too long for a socket."""
    monkeypatch.chdir(cli.folder)

    def new():
        sock = peers.enter_context(socket.socket(socket.AF_UNIX))
        sock.settimeout(PATIENCE)
        return sock

    return new


def listen_at(cli, to, *options):
    proxy = cli.start("run", "lines", "--listen", "unix:in.sock", "--to", to, *options)
    proxy.stderr.wait_for("listening on unix:in.sock")
    return proxy


def test_both_sides_may_be_unix_sockets_and_the_recording_replays(cli, unix):
    server, client = unix(), unix()
    server.bind("out.sock")
    server.listen()
    proxy = listen_at(cli, "unix:out.sock", "--set", "client:*.n=2", "--record", "c.jsonl")
    assert stat.S_IMODE(os.stat("in.sock").st_mode) == 0o600
    client.connect("in.sock")
    near, far = Peer(client), Peer(server.accept()[0])
    near.send(b'{"n":1}\n')
    near.half_close()
    assert far.read_all() == b'{"n":2}\n'
    far.send(b'{"n":2}\n')
    far.half_close()
    assert near.read_all() == b'{"n":2}\n'
    proxy.stop()
    assert not os.path.exists("in.sock")

    cli("convert", "c.jsonl", "c.pcap")
    assert cli("show", "c.pcap", "--protocol", "lines").stdout.count("n=2") == 2
    target = f"{sys.executable} {cli.write('echo.py', ECHO)} echo.sock"
    cli("replay", "c.jsonl", "--to", "unix:echo.sock", "--target", target, "--check")


def test_a_dead_programs_socket_is_replaced_and_nothing_else_is(cli, unix):
    (cli.folder / "in.sock").write_text("precious")
    call = "run", "raw", "--listen", "unix:in.sock", "--to", "localhost:1"
    assert "address already in use" in cli.refuses(*call)
    assert (cli.folder / "in.sock").read_text() == "precious"
    os.unlink("in.sock")
    holder = unix()
    holder.bind("in.sock")
    holder.listen()
    assert "address already in use" in cli.refuses(*call)
    holder.close()
    listen_at(cli, "localhost:1")


def test_a_socket_that_leads_to_itself_is_refused(cli, unix):
    call = "run", "raw", "--listen", "unix:in.sock", "--to", "unix:./in.sock"
    assert "is this proxy itself" in cli.refuses(*call)


def test_a_missing_server_costs_only_its_client(cli, peers):
    proxy = cli.proxy("raw", "unix:gone.sock")
    assert peers.connect(proxy.port).read_all() == b""
    proxy.stderr.wait_for("cannot connect to unix:gone.sock: no such file")
