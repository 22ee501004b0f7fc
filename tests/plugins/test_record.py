import json
import os
import resource
import signal
import socket
import stat

import pytest
from websockets.sync.client import connect

from midwire.capture import missing_secrets, open_capture
from tests.interop.namespace import eventually
from tests.support.captures import holds, said, shown, shown_messages, story
from tests.support.command import PATIENCE
from tests.support.tetrinet import chat, newgame
from tests.support.websocket import serving

PLUGIN = """
from midwire import on

@on("pline[text=!ping]")
def ping(message):
    message.drop()
    message.connection.send_to_client("pline", player=0, text="pong")
"""
LOGIN = b'{"type": "login", "user": "alice", "password": "hunter2-hunter2", "pin": 987654}\n'


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def record_login(cli, peers, *options, name="game.jsonl"):
    server = peers.server()
    proxy = cli.proxy("lines", server.port, "--record", name, *options)
    client, upstream = server.meet(proxy)
    client.send(LOGIN)
    upstream.expect(LOGIN)
    proxy.stop()
    return cli.folder / name


@pytest.mark.parametrize("format", ["text", "json"])
def test_show_prints_what_the_live_log_printed(cli, peers, format):
    server, plugin = peers.server(), cli.write("ping.py", PLUGIN)
    rules = cli.write("rules.toml", '[[rule]]\nmatch = "lvl"\ndelay = "1ms"\n')
    edits = "--set", "newgame.starting_level=10", "--plugin", plugin, "--rules", rules
    proxy = cli.proxy("tetrinet", server.port, "--record", "g.jsonl", "--format", format, *edits)
    client, upstream = server.meet(proxy)
    upstream.send(newgame(1) + b"lvl 1 x\xff")
    client.expect(newgame(10) + b"lvl 1 x\xff")
    client.send(chat("!ping") + b"unfinish")
    client.expect(chat("pong", 0))
    client.half_close()
    assert upstream.read_all() == b"unfinish"
    upstream.close()
    proxy.stdout.wait_for("closed it")
    assert cli("show", "g.jsonl", "--format", format).stdout == proxy.stop().stdout.text

    first = next(open_capture(cli.folder / "g.jsonl").messages())
    assert (first.original, first.data) == (newgame(1), newgame(10))
    assert first.changes == ((("starting_level",), 1, 10, "override"),)
    assert mode(cli.folder / "g.jsonl") == 0o600
    assert not (cli.folder / "g.jsonl.secrets").exists()


def test_websocket_handshakes_control_frames_and_close_codes(cli):
    def handler(peer):
        peer.send(peer.recv())
        peer.send(b"")
        peer.close(4001, "kicked")

    with serving(handler) as port:
        proxy = cli.proxy("websocket", f"ws://127.0.0.1:{port}", "--record", "ws.jsonl")
        url = f"ws://127.0.0.1:{proxy.port}/room?ticket=0123456789abcdef"
        with connect(url, additional_headers={"Cookie": "sid=very-secret-cookie"}) as client:
            client.ping(b"t=1").wait()
            client.send("hello")
            assert [client.recv(), client.recv()] == ["hello", b""]
        proxy.stdout.wait_for(r"\(close\)")
        proxy.stop()
    path = cli.folder / "ws.jsonl"
    assert story(path)[:8] == ["open", "request", "response", "ping", "pong", *[b"hello"] * 2, b""]
    assert [each.kind for each in open_capture(path).messages()] == ["text", "text", "binary"]
    assert "4001 'kicked'" in cli("show", path).stdout
    assert not holds(path, b"very-secret-cookie")
    assert not holds(path, b"0123456789abcdef")
    capture = open_capture(path)
    assert b"sid=very-secret-cookie" in list(capture)[1].data
    assert missing_secrets(list(capture.items(secrets=False))[1]) == [
        "the request's URL",
        "the request's Cookie header",
    ]


def test_datagrams_stay_datagrams(cli, peers):
    server, client = (peers.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in "12")
    server.bind(("127.0.0.1", 0))
    server.settimeout(PATIENCE)
    to = server.getsockname()[1]
    proxy = cli.proxy("raw", to, "--record", "udp.jsonl", listen="udp://127.0.0.1:0")
    datagrams = [b"pline 1 no terminator", b"", chat("a") + chat("b")]
    for data in datagrams:
        client.sendto(data, ("127.0.0.1", proxy.port))
        assert server.recv(100) == data
    proxy.stop()
    assert open_capture(cli.folder / "udp.jsonl").transport == "udp"
    assert [data for _, data in said(cli.folder / "udp.jsonl", "tetrinet")] == datagrams


def test_secrets_lie_beside_the_capture(cli, peers):
    path = record_login(cli, peers, "--secret", "*.pin")
    secrets = cli.folder / "game.jsonl.secrets"
    assert mode(secrets) == 0o600
    assert not holds(path, b"hunter2")
    assert not holds(path, b"987654")
    assert said(path) == [("client", LOGIN)]
    hidden = shown_messages(cli, path)[0]["fields"]
    assert (hidden["user"], hidden["password"], hidden["pin"]) == ("alice", *["<hidden>"] * 2)
    assert shown_messages(cli, path, "--reveal-secrets")[0]["fields"] == json.loads(LOGIN)
    assert "987654" not in cli("show", path, "--protocol", "raw").stdout

    secrets.unlink()
    (login,) = open_capture(path).messages()
    assert sorted(missing_secrets(login)) == [f"{login.name}.password", f"{login.name}.pin"]


def test_with_reveal_secrets_the_capture_holds_them_itself(cli, peers):
    path = record_login(cli, peers, "--reveal-secrets")
    assert holds(path, b"hunter2")
    assert not (cli.folder / "game.jsonl.secrets").exists()
    assert "hunter2" not in cli("show", path).stdout


def test_another_captures_secrets_are_neither_used_nor_destroyed(cli, peers):
    path = record_login(cli, peers)
    path.rename(moved := cli.folder / "moved.jsonl")
    record_login(cli, peers)
    (cli.folder / "game.jsonl.1.secrets").rename(cli.folder / "moved.jsonl.secrets")
    assert said(moved) == said(path) == [("client", LOGIN)]

    (cli.folder / "moved.jsonl.secrets").replace(cli.folder / "game.jsonl.secrets")
    result = cli("show", path, "--reveal-secrets")
    assert "belongs to another capture" in result.stderr
    assert "hunter2" not in result.stdout


def test_it_overwrites_only_when_asked(cli, peers):
    old = cli.write("game.jsonl", "precious")
    run = "run", "lines", "--listen", 0, "--to", "127.0.0.1:1", "--record", old
    assert "--overwrite" in cli.refuses(*run)
    assert old.read_text() == "precious"
    assert said(record_login(cli, peers, "--overwrite")) == [("client", LOGIN)]
    assert mode(old) == 0o600


@pytest.mark.parametrize("mistake", ["port", "rule"])
def test_a_run_that_fails_to_start_leaves_the_disk_as_it_was(cli, peers, mistake):
    old, secrets = cli.write("old.jsonl", "precious"), cli.write("old.jsonl.secrets", "mine")
    run = ["run", "tetrinet", "--to", "127.0.0.1:1", "--overwrite", "--listen"]
    run += [peers.server().port] if mistake == "port" else [0, "--set", "newgame.nonsense=1"]
    cli.refuses(*run, "--record", old)
    cli.refuses(*run, "--record", "new.jsonl")
    assert (old.read_text(), secrets.read_text()) == ("precious", "mine")
    assert not (cli.folder / "new.jsonl").exists()


def test_a_run_without_traffic_leaves_a_capture_that_opens(cli, peers):
    cli.proxy("tetrinet", peers.dead_port(), "--record", "game.jsonl").stop()
    assert shown(cli, "game.jsonl") == []


def test_kill_9_loses_nothing_that_had_passed(cli, peers):
    server, path = peers.server(), cli.folder / "game.jsonl"
    proxy = cli.proxy("tetrinet", server.port, "--record", path, "--quiet")
    client, upstream = server.meet(proxy)
    client.send(chat("last words"))
    upstream.expect(chat("last words"))
    eventually(lambda: holds(path, b"last words"), lambda: "the message never reached the disk")
    proxy.process.send_signal(signal.SIGKILL)
    proxy.wait()
    assert said(path) == [("client", chat("last words"))]


def test_a_full_disk_is_told_at_once_and_nothing_is_lost_when_there_is_room_again(cli, peers):
    server, path = peers.server(), cli.folder / "game.jsonl"
    proxy = cli.proxy("tetrinet", server.port, "--record", path, "--quiet")
    unlimited = resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (1000, unlimited[1]))
    client, upstream = server.meet(proxy)
    messages = [chat(number) for number in range(100)]
    for message in messages:
        client.send(message)
        upstream.expect(message)
    proxy.stderr.wait_for("error: cannot write .*game.jsonl")
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, unlimited)
    proxy.stderr.wait_for("nothing was lost")
    proxy.stop()
    assert [data for _, data in said(path)] == messages


def test_a_recording_that_ends_incomplete_is_no_success(cli, peers):
    server, path = peers.server(), cli.folder / "game.jsonl"
    proxy = cli.proxy("tetrinet", server.port, "--record", path, "--quiet")
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (100, 100))
    server.meet(proxy)
    proxy.stderr.wait_for("cannot write")
    proxy.process.send_signal(signal.SIGINT)
    assert proxy.wait() == 2
    assert "game.jsonl lacks its last" in proxy.stderr.text


def test_a_disk_that_is_full_from_the_start_stops_the_run(cli):
    os.symlink("/dev/full", cli.folder / "game.jsonl")
    run = "run", "raw", "--listen", 0, "--to", "127.0.0.1:1", "--record", "game.jsonl"
    assert "no space left" in cli.refuses(*run)


def test_memory_levels_off_with_large_messages(cli, peers):
    server, message = peers.server(), chat("x" * 1_000_000)
    proxy = cli.proxy("tetrinet", server.port, "--record", "/dev/null", "--quiet")
    client, upstream = server.meet(proxy)
    peaks = []
    for count in 16, 128:
        for _ in range(count):
            client.send(message)
            upstream.expect(message)
        peaks.append(proxy.peak_memory())
    assert peaks[1] - peaks[0] < 16 << 20
    assert "error" not in proxy.stop().stderr.text
