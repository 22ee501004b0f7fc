"""Campaigns against servers that live through their bugs, or leave without one."""

import json
import shlex
import shutil
import socket
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from midwire import api
from tests.fuzzing.test_campaign import TO, campaign, findings, needs_cc, replays
from tests.support.command import Running
from tests.targets import games

ADD = [("client", b'{"type":"add","n":5}\n'), ("server", b'{"type":"ok","gold":5}\n')]
FEW = "--only", "add.n", "--cases", 6
GOLD = """
from midwire import on

@on("ok", sender="server")
def check(message):
    assert message.fields["gold"] >= 0, "gold is negative"
"""
# The client is gone before the report of its leaving is whole.
SLOW_TRACEBACK = r"""
        os.write(2, b'Traceback (most recent call last):\n  File "a.py", line 1, in main\n')
    threading.Event().wait(0.05)
    os.write(2, b'  File "a.py", line 9, in attend\nKeyError: 0\n')
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this ptrace")


@pytest.fixture(autouse=True)
def recording(cli):
    games.record(cli.folder / "game.jsonl", "lines", ADD * 2)


def bank(*switches):
    return games.python_target("bank_server", *switches)


def c_bank(cli, bug, *flags):
    source, program = games.FOLDER / "bank_server.c", cli.folder / "bank"
    subprocess.run(["cc", "-w", "-g", *flags, "-o", program, source], check=True)
    return f"{program} {{port}} {bug}"


def the_finding(cli, target, *more):
    [found] = campaign(cli, target, *FEW, "--junit", "junit.xml", *more)
    assert (found["field"], found["shrunk"], replays(cli, found)) == ("n", True, ["add"])
    suite = ElementTree.parse(cli.folder / "junit.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["1", "1", "0"]
    assert suite.find("testcase/failure").get("type") == found["kind"]
    return found


def replay_against(cli, found, target, status):
    words = shlex.split(found["command"])[1:]
    words[words.index("--target") + 1] = target
    return cli(*words, status=status).stderr


@on_linux
def test_a_worker_that_aborts_in_silence_and_is_ignored(cli):
    found = the_finding(cli, bank("abort"))
    assert (found["kind"], found["signal"]) == ("crash", "SIGABRT")


@on_linux
@needs_cc
@pytest.mark.parametrize(
    ("bug", "flags", "kind", "cause"),
    [
        ("null", (), "crash", "lost a worker to SIGSEGV"),
        ("overflow", ("-fsanitize=address",), "crash", "heap-buffer-overflow"),
        ("abort", ("-fsanitize=address",), "crash", "ABRT"),
        ("signed", ("-fsanitize=undefined",), "error", "undefined behaviour"),
    ],
)
def test_a_worker_in_c(cli, bug, flags, kind, cause):
    found = the_finding(cli, c_bank(cli, bug, *flags))
    assert found["kind"] == kind and cause in found["cause"]


@needs_cc
def test_the_leak_checker_still_works_in_a_worker(cli):
    games.record(cli.folder / "bad.jsonl", "lines", [("client", b'{"n":-1}\n'), ADD[1]])
    options = "--to", TO, "--target", c_bank(cli, "leak", "-fsanitize=address")
    assert "detected memory leaks" in cli("replay", "bad.jsonl", *options, status=1).stderr
    assert "the target is well" in cli("replay", "game.jsonl", *options).stderr


@pytest.mark.parametrize("style", ["asyncio", "thread", "socketserver"])
def test_a_logged_exception(cli, style):
    found = the_finding(cli, bank(style))
    assert (found["kind"], found["cause"]) == ("error", "logged ValueError")


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_an_uncaught_exception_in_node(cli):
    found = the_finding(cli, f"node {games.FOLDER / 'bank_server.js'} {{port}}")
    assert (found["kind"], found["cause"]) == ("error", "logged TypeError")


def test_what_a_server_always_logs_is_no_finding_and_hides_none(cli):
    assert campaign(cli, bank("thread", "--noisy", "--correct"), "--cases", 120, status=0) == []
    found = the_finding(cli, bank("thread", "--noisy"))
    assert "cannot add" in found["output"]
    mended = cli.write("mended.py", "\n\n" + (games.FOLDER / "bank_server.py").read_text())
    target = f"{sys.executable} -S {mended.rename(cli.folder / 'bank_server.py')} {{port}} thread"
    assert "is well" in replay_against(cli, found, f"{target} --noisy --correct", 0)


def test_usual_tracebacks_that_threads_mix_are_no_finding(cli):
    source = (games.FOLDER / "bank_server.py").read_text()
    mixing = "print(*(x * 2 for x in traceback.format_exc().splitlines(True)), sep='', end='')"
    source = "import traceback\nmet = []\n" + source.replace(
        'logging.exception("there is no message of the day")',
        f"met.append(1); {mixing} if len(met) == 9 else traceback.print_exc()",
    )
    target = f"{sys.executable} -S {cli.write('crowded.py', source)} {{port}} turn --noisy"
    assert campaign(cli, f"{target} --correct", "--cases", 12, status=0) == []


def test_a_plain_replay_tells_a_bad_message_from_a_disconnect(cli):
    source = (games.FOLDER / "bank_server.py").read_text()
    source = source.replace("(answer(line))\n\n", "(answer(line))\n    raise KeyError\n\n", 1)
    target = f"{sys.executable} -S {cli.write('grumpy.py', source)} {{port}} thread"
    cli("replay", "game.jsonl", "--to", TO, "--target", target)
    games.record(cli.folder / "bad.jsonl", "lines", [("client", b'{"n":-1}\n'), ADD[0]])
    said = cli("replay", "bad.jsonl", "--to", TO, "--target", target, status=1).stderr
    assert "logged ValueError" in said


def test_half_of_a_usual_traceback_is_no_finding(cli):
    source = (games.FOLDER / "bank_server.py").read_text()
    source = source.replace("(answer(line))\n\n", "(answer(line))\n" + SLOW_TRACEBACK, 1)
    target = f"{sys.executable} -S {cli.write('slow.py', source)} {{port}} turn"
    assert "is well" in cli("replay", "game.jsonl", "--to", TO, "--target", target).stderr


def test_an_invariant(cli):
    found = the_finding(cli, bank("gold"), "--plugin", cli.write("gold.py", GOLD))
    assert found["kind"] == "invariant" and "gold is negative" in found["cause"]
    replay_against(cli, found, bank("gold", "--correct"), 0)


def test_more_or_less_output_can_count(cli):
    assert campaign(cli, bank("print"), *FEW, status=0) == []
    assert campaign(cli, bank("thread"), *FEW, "--allow-output", "cannot add", status=0) == []
    found = the_finding(cli, bank("print"), "--fail-on", "^BUG", "--allow-output", "x y")
    assert found["command"].endswith("--fail-on '^BUG' --allow-output 'x y'")
    for command in (["fuzz", "--out", "out"], ["replay"]):
        options = "game.jsonl", "--to", TO, "--target", bank("print"), "--fail-on", "[a"
        assert "--fail-on: '[a' is no regular" in cli.refuses(*command, *options)


def test_output_rules_from_python(cli):
    peer = {"to": TO, "target": bank("print"), "fail_on": ["BUG"]}
    done = api.fuzz(cli.folder / "game.jsonl", out=cli.folder / "out", cases=40, seed=1, **peer)
    case = done.findings[0].folder / "case.jsonl"
    assert api.replay(case, **peer).verdict.kind == "error"
    assert not api.replay(case, allow_output=["balance"], **peer).failed


@pytest.mark.parametrize("clients", [1, 3])
def test_a_server_that_leaves_by_design_is_restarted(cli, clients):
    target = bank("print", f"--clients={clients}")
    assert campaign(cli, target, *FEW, status=0) == []
    found = the_finding(cli, target, "--fail-on", "BUG")
    replay_against(cli, found, f"{target} --correct", 0)


def test_a_server_that_one_message_makes_leave_is_blamed(cli):
    assert the_finding(cli, bank("quit"))["status"] == 0


def test_a_finding_that_was_not_shrunk_names_no_cause(cli):
    # It starts well for the dry run, the first cases and their confirmation, and then never again.
    starts = "[ -e met ] && { [ -e again ] && exec sleep 99; touch again; }"
    target = f"{starts}; {bank('quit')}; touch met; exit 9"
    options = "--to", TO, "--target", target, "--out", "out", "--seed", 1
    running = cli.start("fuzz", "game.jsonl", *options, *FEW)
    running.stderr.wait_for("1 finding")
    running.process.terminate()
    assert running.wait() == 1 and "shrinking ran out of time" in running.stderr.text
    [found] = findings(cli)
    assert (found["shrunk"], found["message"], found["field"]) == (False, None, None)


@pytest.mark.parametrize("answers", [True, False])
def test_a_dead_udp_server_that_midwire_did_not_start(cli, answers):
    source = f"""import socket
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
while b":-1" not in (got := server.recvfrom(65536))[0]:
    {answers} and server.sendto({ADD[1][1]}, got[1])
"""
    games.record(cli.folder / "udp.jsonl", "lines", ADD[: 1 + answers])
    port = cli.enter_context(Running([sys.executable, "-c", source])).stdout.wait_for(r"\d+")[0]
    options = "--to", f"udp://127.0.0.1:{port}", "--out", "out", "--seed", 1
    cli("fuzz", "udp.jsonl", *options, *FEW, status=1)
    [found] = findings(cli)
    assert (found["kind"], found["cause"]) == ("crash", "takes no more connections")


@pytest.mark.parametrize("listens", [False, True], ids=["bound", "listening"])
def test_a_port_that_was_taken_meanwhile_is_drawn_again(cli, listens):
    source = """import os, socket, sys
if not os.path.exists("asked"):
    open("asked", "w")
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as test:
        test.sendall(json.dumps(int(sys.argv[2])).encode() + b"\\n")
        test.recv(1)
"""
    with socket.create_server(("127.0.0.1", 0)) as ours, socket.socket() as thief:
        ask = cli.write("ask.py", "import json\n" + source)
        target = f"{sys.executable} -S {ask} {ours.getsockname()[1]} {{port}}; exec {bank('x')}"
        running = cli.start("replay", "game.jsonl", "--to", TO, "--target", target, "--check")
        with ours.accept()[0] as asker, asker.makefile() as lines:
            thief.bind(("127.0.0.1", json.loads(lines.readline())))
            if listens:
                thief.listen()
        assert running.wait() == 0, running.stderr.text
