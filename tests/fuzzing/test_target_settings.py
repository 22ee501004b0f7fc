"""--reset, --isolate, --max-memory, a busy core, and a port that accepts too soon."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from midwire import UsageError, api
from tests.fuzzing.test_campaign import TO, campaign, replays
from tests.interop.namespace import Namespace
from tests.targets import games

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="all of this reads Linux's /proc")

TALK = [("client", b'{"type":"add","n":5}\n'), ("server", b'{"type":"ok"}\n')]
FEW = "--only", "add.n", "--cases", 6
FIXED = "127.0.0.1:31457"
SERVER = """
import os, socket, sys, threading, time
def spin():
    while True: pass
def listen():
    made = socket.socket()  # with no SO_REUSEADDR
    made.bind(("127.0.0.1", int(sys.argv[1])))
    made.listen()
    return made
kept = []
listener = listen()
{start}
while True:
    with listener.accept()[0] as client:
        try:
            for line in client.makefile("rb"):
                if b'"n":-' in line:
                    {bug}
                client.sendall(b'{{"type":"ok"}}\\n')
        except OSError:
            pass
"""
DAEMON = """
if os.fork(): os._exit(0)
os.setsid()
print(os.getpid(), file=open("pids", "a"), flush=True)
"""
UNREADY = {
    "closes": "for _ in range(3): listener.accept()[0].close()",
    "reads and closes": "for _ in range(3):\n with listener.accept()[0] as early: early.recv(99)",
    "keeps waiting": "time.sleep(0.8)",
}


@pytest.fixture(autouse=True)
def recording(cli):
    return games.record(cli.folder / "game.jsonl", "lines", TALK)


@pytest.fixture
def namespaces():
    with Namespace():  # it skips where they are not allowed
        pass


def server(cli, *, start="", bug="pass", port="{port}"):
    script = cli.write("server.py", SERVER.format(start=start, bug=bug))
    return f"{sys.executable} -S {script} {port}"


def refusal(cli, target, *more, to=TO):
    peer = "--to", to, "--target", target
    return cli.refuses("fuzz", "game.jsonl", *peer, "--out", "out", *FEW, *more)


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


@pytest.mark.parametrize("bug", ["kept.append(line * (4 << 20))", "len(line * (4 << 20))"])
def test_growing_past_the_limit_is_a_finding_even_for_a_moment(cli, bug):
    target = server(cli, bug=bug)
    [found] = campaign(cli, target, *FEW, "--max-memory", "64M")
    assert (found["kind"], found["field"], replays(cli, found)) == ("memory", "n", ["add"])
    assert (found["cause"], found["signal"]) == ("grew past 64 MiB", None)
    case = shlex.split(found["command"])[2]
    cli("replay", case, "--to", TO, "--target", target, status=1)  # the finding knows its limit
    cli("replay", case, "--to", TO, "--target", target, "--max-memory", "1G")


def test_a_leak_is_found_as_its_message_repeated(cli):
    target = server(cli, bug="kept.append(b'x' * len(sys.argv) * 2**20)")
    [found] = campaign(cli, target, "--only", "add.n", "--cases", 600, "--max-memory", "32M")
    assert (found["kind"], found["field"], found["shrunk"]) == ("memory", "n", True)
    assert replays(cli, found).count("add") > 5


def test_a_limit_that_the_recording_passes_is_refused(cli):
    assert "grew past" in refusal(cli, server(cli), "--max-memory", "2M")
    assert "1M or more" in refusal(cli, server(cli), "--max-memory", "200")


def test_a_thread_that_spins_after_its_case_is_a_finding(cli):
    target = server(cli, bug="threading.Thread(target=spin).start()")
    [found] = campaign(cli, target, *FEW)
    assert (found["kind"], found["field"], replays(cli, found)[0]) == ("hang", "n", "add")
    assert "kept a core busy" in found["cause"]


def test_a_server_that_always_spins_has_no_finding(cli):
    target = server(cli, start="threading.Thread(target=spin).start()")
    assert campaign(cli, target, *FEW, status=0) == []


@pytest.mark.parametrize("how", UNREADY)
def test_a_port_that_accepts_too_soon_is_waited_for_at_every_start(cli, how):
    target = server(cli, start=UNREADY[how], bug="os._exit(3)")
    [found] = campaign(cli, target, *FEW)
    assert (found["status"], found["field"], replays(cli, found)[0]) == (3, "n", "add")


def test_a_replay_waits_for_such_a_port_too(cli):
    target = server(cli, start=UNREADY["closes"])
    said = cli("replay", "game.jsonl", "--to", TO, "--target", target, "--check").stderr
    assert "1 received, as recorded" in said


def test_a_server_that_never_answers_is_given_up(cli):
    target = server(cli, start="while True: listener.accept()[0].close()")
    assert "refused" in refusal(cli, target, "--start-timeout", 1.5)


def test_a_server_that_never_listens_is_given_up(cli):
    assert "within 0.2 s" in refusal(cli, "sleep 60", "--start-timeout", 0.2)


def test_a_reset_comes_before_each_start(cli):
    target = server(cli, start="os.mkdir('state')", bug="os._exit(3)")
    [found] = campaign(cli, target, *FEW, "--reset", "rm -rf state")
    assert (found["status"], replays(cli, found)) == (3, ["add"])


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("echo no such table; exit 4", "exited with status 4 (its last output: no such table)"),
        ("sleep 60", "did not end within 1 s"),
        ("./nowhere", "cannot run './nowhere'"),
    ],
)
def test_a_reset_that_fails_ends_the_run(cli, command, complaint):
    said = refusal(cli, server(cli), "--reset", command, "--start-timeout", 1)
    assert "--reset: " in said and complaint in said


@pytest.mark.parametrize("option", [["--isolate"], ["--reset", "true"], ["--max-memory", "1G"]])
def test_these_need_a_target(cli, option):
    said = cli.refuses("replay", "game.jsonl", "--to", "127.0.0.1:1", *option)
    assert f"{option[0]} needs a --target" in said


@pytest.mark.parametrize("start", ["", DAEMON], ids=["foreground", "daemon"])
def test_isolated_jobs_share_a_fixed_port(cli, namespaces, start):
    target = server(cli, start=start, bug="os.abort()", port=31457)
    [found] = campaign(cli, target, *FEW, "--isolate", "--jobs", 2, where=("--to", FIXED))
    assert (found["signal"], replays(cli, found)) == ("SIGABRT", ["add"])
    if start:
        assert not any(map(is_running, (cli.folder / "pids").read_text().split()))


def test_an_isolated_target_has_only_a_loopback_of_its_own(cli, namespaces, recording):
    facts = "[socket.if_nameindex(), os.readlink('/proc/self/ns/net')]"
    start = f"import json; json.dump({facts}, open({str(cli.folder / 'facts')!r}, 'w'))"
    ours = os.readlink("/proc/self/ns/net")
    report = api.replay(recording, to=TO, target=server(cli, start=start), check=True, isolate=True)
    interfaces, theirs = json.loads((cli.folder / "facts").read_text())
    assert not report.failed and interfaces[0] == [1, "lo"]
    assert theirs != ours == os.readlink("/proc/self/ns/net")


def test_an_isolated_client_reaches_midwire(cli, namespaces):
    target = games.python_target("tetrinet_client")
    cli("replay", games.GAME, "--listen", 31457, "--target", target, "--isolate", "--speed", "max")


def test_the_api_takes_the_settings(cli, recording):
    with pytest.raises(UsageError, match="--reset: the command exited with status 1"):
        api.fuzz(recording, to=TO, target=server(cli), out=cli.folder / "out", reset="false")
