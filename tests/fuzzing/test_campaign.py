import contextlib
import json
import os
import re
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from midwire import Event
from midwire.capture import open_capture, write_capture
from midwire.fuzzing import fuzz
from tests.support.command import MIDWIRE, Running
from tests.targets import games

TO = "127.0.0.1:{port}"
GREETING = [("client", b"hi\n"), ("server", b'{"n":1}\n')]
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

# It keeps each conversation in a file, and dies in a way that the test supplies.
LINES_SERVER = """
import os, socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print(os.getpid(), file=open("pids", "a"), flush=True)
heard = []
while True:
    with listener.accept()[0] as client:
        lines = []
        try:
            for line in client.makefile("rb"):
                lines.append(line)
                client.sendall(b"ok\\n")
        except OSError:
            pass
        heard += lines
        print(lines, file=open("heard", "a"), flush=True)
        %s
"""


def lines_target(cli, bug="pass"):
    talk = [("client", b'{"type":"hi","n":1}\n'), ("server", b"ok\n"), ("client", b"bye\n")]
    games.record(cli.folder / "game.jsonl", "lines", talk)
    return f"{sys.executable} -S {cli.write('server.py', LINES_SERVER % bug)} {{port}}"


def campaign(cli, target, *more, game="game.jsonl", status=1, where=("--to", TO)):
    if not (cli.folder / game).exists():
        games.tetrinet_game(cli.folder)
    cli("fuzz", game, *where, "--target", target, "--out", "out", "--seed", 1, *more, status=status)
    return findings(cli)


def findings(cli):
    return [json.loads(each.read_text()) for each in cli.folder.glob("out/*/finding.json")]


def replays(cli, finding):
    """The names of the client's messages, once the finding's own command has failed alike."""
    words = shlex.split(finding["command"])[1:]
    assert finding["reproduced"] and f"{finding['kind']}:" in cli(*words, status=1).stderr
    messages = open_capture(cli.folder / words[1]).messages()
    return [message.name for message in messages if message.sender == "client"]


def server(*switches):
    return games.python_target("tetrinet_server", *switches)


def test_a_finding_holds_the_steps_that_it_needs_and_the_simplest_value(cli):
    [found] = campaign(cli, server("--only=target"), "--cases", 200, "--junit", "junit.xml")
    assert (found["kind"], found["seed"], found["field"]) == ("crash", 1, "target")
    assert "IndexError" in found["output"] and 0 < found["case"] <= 200
    assert replays(cli, found) == ["login", "startgame", "sb"]
    case = open_capture(next(cli.folder.glob("out/*/case.jsonl")))
    assert b"sb 7 cs1 1\xff" in [message.data for message in case.messages()]
    [failure] = ElementTree.parse(cli.folder / "junit.xml").iter("failure")
    assert found["command"] in failure.text


def test_a_late_death_is_blamed_on_its_own_case(cli):
    [found] = campaign(cli, server("--only=late"), "--only", "team", "--cases", 60)
    assert (found["message"], found["mutation"], found["signal"]) == ("team", "a NUL", "SIGALRM")
    assert replays(cli, found)[-1] == "team"


def test_a_case_that_met_a_dying_target_is_played_again(cli):
    options, heard = ("--only", "*.n", "--cases", 8), cli.folder / "heard"
    campaign(cli, target := lines_target(cli), *options, status=0)
    whole = set(heard.read_text().splitlines())
    heard.unlink()
    bug = "if ':0}' in str(lines): client.close(); listener.accept(); os._exit(9)"
    cli.write("server.py", LINES_SERVER % bug)
    campaign(cli, target, *options)
    assert set(heard.read_text().splitlines()) >= whole


def test_a_death_seconds_late_is_traced_to_its_case(cli):
    bug = "import signal, time; time.sleep(0.04)\n        if b':256}' in b''.join(lines):"
    target = lines_target(cli, bug + " signal.setitimer(0, signal.getitimer(0)[0] or 1.5)")
    [found] = campaign(cli, target, "--only", "*.n", "--cases", 30)
    assert (found["field"], found["signal"], replays(cli, found)) == ("n", "SIGALRM", ["hi"])


def test_a_late_death_that_takes_two_changes_is_shrunk(cli):
    late = "--only=stop while paused", "--late"
    [found] = campaign(
        cli, server(*late), "--only", "pause", "--only", "startgame", "--cases", 1500
    )
    assert replays(cli, found) == ["login", "startgame", "pause", "startgame"]


@pytest.mark.parametrize("switches", [(), ("--silent",)], ids=["traceback", "silent"])
def test_a_known_crash_is_not_paid_for_again_and_again(cli, switches):
    cli.env["PLANTED_LOG"] = str(log := cli.folder / "met")
    found = campaign(cli, server("--only=pause", *switches), "--cases", 1200)
    assert {each["steps"][-1] for each in found} == {"pause"}
    assert len(log.read_text().splitlines()) < 60  # every tenth random case would meet it


def test_a_server_gets_the_same_cases_with_and_without_the_plugins(cli):
    target, heard = lines_target(cli), cli.folder / "heard"
    campaign(cli, target, "--cases", 150, status=0)
    plain = set(heard.read_text().splitlines())
    heard.unlink()
    source = "from midwire import on\n@on('*')\ndef note(message): open('noted', 'a').write('.')"
    campaign(cli, target, "--cases", 150, "--plugin", cli.write("note.py", source), status=0)
    assert (cli.folder / "noted").stat().st_size > 150
    assert set(heard.read_text().splitlines()) == plain and len(plain) > 100


@pytest.mark.skipif(not hasattr(select, "epoll"), reason="there is no epoll")
def test_a_server_that_drops_what_comes_with_a_hang_up_still_gets_the_cases(cli):
    lines_target(cli)
    source = """import select, socket, sys, time
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with listener.accept()[0] as client, select.epoll() as events:
        time.sleep(0.03)  # slow enough to meet an early hang-up together with its data
        events.register(client, select.EPOLLIN | select.EPOLLRDHUP)
        while events.poll()[0][1] == select.EPOLLIN:
            assert b"%n" not in (data := client.recv(1 << 20))
            client.send(b"ok\\n" * data.count(b"hi"))
"""
    target = f"{sys.executable} -S {cli.write('hasty.py', source)} {{port}}"
    found = campaign(cli, target, "--only", "text.text", "--cases", 60)
    assert [each["message"] for each in found] == ["text"]


@pytest.mark.skipif(not hasattr(select, "epoll"), reason="there is no epoll")
def test_a_server_that_once_answers_despite_a_hang_up_still_gets_the_cases(cli):
    lines_target(cli)
    source = """import os, select, socket, sys, time
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with listener.accept()[0] as client, select.epoll() as events:
        events.register(client, select.EPOLLIN | select.EPOLLRDHUP)
        while True:
            time.sleep(0.02)  # slow enough to meet an early hang-up together with its data
            has_hung_up = events.poll()[0][1] != select.EPOLLIN
            data = client.recv(1 << 20)
            if has_hung_up and (b"hi" not in data or os.path.exists("was_lucky")):
                break
            if has_hung_up:
                open("was_lucky", "w").close()
            if b"hi" in data:
                time.sleep(0.1)
                client.send(b"ok\\n")
            else:
                assert data == b"bye\\n"
"""
    target = f"{sys.executable} -S {cli.write('lucky.py', source)} {{port}}"
    assert campaign(cli, target, "--only", "text.text", "--cases", 4)


def test_a_server_that_prints_more_than_a_pipe_holds_does_not_hang(cli):
    assert campaign(cli, lines_target(cli, "print('x' * 200_000)"), "--cases", 10, status=0) == []


def test_a_recording_that_ends_in_a_reset_needs_no_probe_after_each_case(cli):
    target, path = lines_target(cli), cli.folder / "game.jsonl"
    items = list(open_capture(path))
    write_capture(path, [*items, Event("reset", items[0].connection, 0, "client")], overwrite=True)
    campaign(cli, target, "--only", "*.n", "--cases", 30, status=0)
    assert 30 < len((cli.folder / "heard").read_text().splitlines()) < 45


def test_a_hang(cli):
    [found] = campaign(cli, server("--only=hang"), "--only", "lvl.level", "--cases", 10)
    assert found["kind"] == "hang" and replays(cli, found) == ["login", "startgame", "lvl"]


def test_silent_deaths_of_one_status_are_told_apart_and_not_split(cli):
    bugs = [f"--only={name}" for name in ("nickname", "format", "row", "target", "pause")]
    found = campaign(cli, server("--silent", *bugs), "--cases", 500, "--jobs", 2)
    assert sorted(each["message"] for each in found) == ["f", "login", "pause", "pline", "sb"]


def test_a_state_that_takes_two_changes(cli):
    only = "--only", "pause", "--only", "startgame"
    found = campaign(cli, server("--only=stop while paused"), *only, "--cases", 900)
    assert [each["steps"] for each in found] == [["login", "startgame", "pause", "startgame"]]


def test_a_crash_that_needs_an_earlier_connection(cli):
    bug = "if sum(b'2147483647' in x or b'256' in x for x in heard) > 1: os._exit(9)"
    found = campaign(cli, lines_target(cli, bug), "--only", "*.n", "--cases", 8)
    assert len(replays(cli, found[0])) >= 2


def test_what_does_not_reproduce_is_marked(cli):
    bug = "if len(heard) > 20 and not os.path.exists('once'): open('once', 'w'); os._exit(9)"
    [found] = campaign(cli, lines_target(cli, bug), "--cases", 30)
    assert (found["reproduced"], found["status"]) == (False, 9)


@needs_cc
def test_a_sanitizer_report(cli):
    target = games.c_target(cli.folder, "-g", "-fsanitize=address")
    [found] = campaign(cli, target, "--only", "team.name", "--cases", 12)
    assert "heap-buffer-overflow" in found["output"] and replays(cli, found) == ["login", "team"]


@needs_cc
def test_a_correct_server_gives_no_finding_from_python(tmp_path):
    target = games.c_target(tmp_path) + " --correct"
    game, out = games.tetrinet_game(tmp_path), tmp_path / "out"
    done = fuzz(game, to=TO, target=target, out=out, cases=2500, jobs=2, seed=1)
    assert (done.cases, done.findings, done.fields_covered) == (2500, [], done.fields)
    assert done.deterministic_cases < done.cases and not list(out.glob("*/finding.json"))


def test_a_client_that_trusts_newgame(cli):
    options = "--only", "newgame.lines_per_level", "--only", "newgame.block_frequencies"
    options += "--cases", 12
    where = "--listen", "{port}"
    correct = games.python_target("tetrinet_client", "--correct")
    assert campaign(cli, correct, *options, where=where, status=0) == []
    found = campaign(cli, games.python_target("tetrinet_client"), *options, where=where)
    errors = sorted(each["output"].splitlines()[-1].partition(":")[0] for each in found)
    assert errors == ["IndexError", "KeyError", "ZeroDivisionError"]
    replays(cli, found[0])


def test_a_client_that_stays(cli):
    source = """import socket, sys, time
server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
server.sendall(b"hi\\n")
if b":-1}" in server.makefile("rb").read():
    time.sleep(99)
"""
    games.record(cli.folder / "talk.jsonl", "lines", GREETING)
    target = f"{sys.executable} -S {cli.write('client.py', source)} {{port}}"
    options = "--only", "*.n", "--cases", 4
    [found] = campaign(cli, target, *options, game="talk.jsonl", where=("--listen", "{port}"))
    assert (found["kind"], found["field"]) == ("hang", "n") and replays(cli, found)


def test_a_running_client_that_does_not_come_back(cli):
    games.record(cli.folder / "talk.jsonl", "lines", GREETING)
    running = cli.start("fuzz", "talk.jsonl", "--listen", 0, "--out", "out", "--only", "*.n")
    port = int(running.stderr.wait_for(r"listening on \S+:(\d+)")[1])
    heard = b""
    while b":-1}" not in heard:
        with socket.create_connection(("127.0.0.1", port)) as server, server.makefile("rb") as file:
            server.sendall(b"hi\n")
            heard = file.read()
    assert running.wait() == 1
    [found] = findings(cli)
    case = open_capture(next(cli.folder.glob("out/*/case.jsonl")))
    assert not found["reproduced"] and heard in [message.data for message in case.messages()]


@pytest.mark.parametrize(("then", "kind"), [("pass", "error"), ("os._exit(1)", "crash")])
def test_a_traceback_in_a_thread_is_a_crash_only_if_the_server_dies(cli, then, kind):
    bug = "import threading; t = threading.Thread(target=lambda: 1 / 0)\n        "
    bug += f"if b':-1}}' in b''.join(lines): t.start(); t.join(); {then}"
    [found] = campaign(cli, lines_target(cli, bug), "--only", "*.n", "--cases", 8)
    assert found["kind"] == kind and "ZeroDivisionError" in found["output"]


def test_the_status_is_redrawn_on_a_terminal(cli):
    ours, theirs = os.openpty()
    cli.env["TERM"] = "xterm"
    options = "--to", TO, "--target", lines_target(cli), "--out", "out", "--cases", 20
    running = cli.start("fuzz", "game.jsonl", *options, stderr=theirs)
    os.close(theirs)
    screen = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while data := terminal.read(4096):
            screen += data
    *drawn, last = screen.decode().split("\r\x1b[K")[1:]
    assert running.wait() == 0 and "20 cases" in last and "(seed" in last
    assert drawn and all(re.fullmatch(r".* a second, .* fields, no findings", x) for x in drawn)


def test_a_ribbon_server_that_trusts_replay(cli):
    games.ribbon_game(cli.folder)
    target = games.python_target("ribbon_server")
    only = "--only", "replay.data.frames[type=keydown].data.subframe"
    found = campaign(cli, target, *only, "--cases", 6, game="ribbon.jsonl")
    assert found[0]["mutation"] == "not a finite number" and replays(cli, found[0])[-1] == "replay"


def test_a_secret_that_the_target_prints_is_only_in_the_secrets_file(cli):
    target = lines_target(cli, "if b'256' in b''.join(lines): sys.exit(str(lines))")
    talk = [("client", b'{"password":"swordfish","n":1}\n'), ("server", b"ok\n")]
    (cli.folder / "game.jsonl").unlink()
    games.record(cli.folder / "game.jsonl", "lines", talk)
    said = cli(
        *("fuzz", "game.jsonl", "--to", TO, "--target", target, "--out", "out", "--only", "*.n"),
        *("--cases", 8, "--junit", "out/junit.xml"),
        status=1,
    )
    spellings = b"swordfish", b"swordfish".hex().encode()
    files = [each for each in cli.folder.glob("out/**/*") if each.is_file()]
    holders = [each for each in files if any(map(each.read_bytes().count, spellings))]
    assert all(each.suffix == ".secrets" for each in holders)
    holders = [each.name for each in holders if each.parent.name != "corpus"]
    assert holders == ["case.jsonl.secrets"] and "swordfish" not in said.stderr


def test_udp(cli):
    lines_target(cli)
    source = """import socket, sys
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("127.0.0.1", int(sys.argv[1])))
while True:
    data, client = server.recvfrom(65536)
    assert b":-1" not in data
    server.sendto(b"ok\\n", client)
"""
    target = f"{sys.executable} -S {cli.write('udp.py', source)} {{port}}"
    [found] = campaign(cli, target, "--only", "*.n", "--cases", 8, where=("--to", f"udp://{TO}"))
    assert found["field"] == "n" and len(replays(cli, found)) == 1


def test_without_a_target_it_stops_at_the_first_failure(cli):
    running = cli.enter_context(Running(shlex.split(server("--only=target").format(port=0))))
    port = running.stdout.wait_for(r"listening on (\d+)")[1]
    games.tetrinet_game(cli.folder)
    cli("fuzz", "game.jsonl", "--to", f"127.0.0.1:{port}", "--out", "out", "--cases", 999, status=1)
    [found] = findings(cli)
    assert (found["message"], found["field"], found["reproduced"]) == ("sb", "target", False)


def test_a_refused_recording_is_no_clean_bill(cli):
    games.tetrinet_game(cli.folder)
    options = "--to", TO, "--target", server("--correct"), "--out", "out"
    complaint = cli.refuses("fuzz", "game.jsonl", *options, "--set", "login.nickname=" + "n" * 40)
    assert "refused" in complaint and "noconnecting" in complaint
    assert "{port}" in cli.refuses("fuzz", "game.jsonl", "--listen", 0, "--out", "o", "--jobs", 2)
    assert "--shard" in cli.refuses("fuzz", "game.jsonl", *options, "--shard", "3/2")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_findings_and_leaves_no_target(cli, how):
    target = lines_target(cli, "assert b':-1}' not in b''.join(lines)")
    running = cli.start(
        "fuzz", "game.jsonl", "--to", TO, "--target", target, "--out", "out", "--jobs", 2
    )
    running.stderr.wait_for(r"\d+ finding")
    running.process.send_signal(how)
    assert running.wait() == 1 and findings(cli)
    assert not any(Path("/proc", pid).exists() for pid in (cli.folder / "pids").read_text().split())


@pytest.mark.skipif(not shutil.which("parallel"), reason="GNU parallel is not installed")
def test_a_seed_fixes_the_cases_whatever_the_jobs_and_shards(cli):
    target, heard = lines_target(cli), cli.folder / "heard"

    def conversations():
        found = set(heard.read_text().splitlines())
        heard.unlink()
        return found

    campaign(cli, target, "--cases", 40, status=0)
    whole = conversations()
    campaign(cli, target, "--cases", 40, "--jobs", 2, status=0)
    assert conversations() == whole
    words = [MIDWIRE, "fuzz", "game.jsonl", "--to", TO, "--target", target, "--out", "out"]
    words += ["--seed", "1", "--cases", "20", "--shard", "{}/2"]
    subprocess.run(["parallel", "-q", *words, ":::", "1", "2"], cwd=cli.folder, check=True)
    assert conversations() == whole and len(whole) > 30
