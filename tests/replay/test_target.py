"""`replay --target`: starting a program, judging it, and leaving nothing of it behind."""

import shlex
import signal
import sys
from pathlib import Path

import pytest

from midwire.capture import open_capture, write_capture
from midwire.replay import Baseline, as_health_check, opening_of
from tests.interop.namespace import eventually
from tests.support.replays import transcript

SUBJECT = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("subject.py"))])
TO = ("--to", "127.0.0.1:{port}")
OWN_GROUP = "timeout 300 "
HELLO = [("C", b"hello\n"), ("S", b"hello\n")]


def target(role):
    return "--target", f"{SUBJECT} {role} {{port}}"


@pytest.mark.parametrize(
    ("last", "status", "said"),
    [
        (b"fine\n", 0, "the target is well"),
        (b"late\n", 1, "crash: the target was killed by SIGABRT"),
        (b"raise\n", 1, "| ValueError: planted"),
        (b"hang\n", 1, "hang: the target did not answer the opening exchange"),
    ],
)
def test_a_server(cli, last, status, said):
    capture = transcript(cli, "lines", *HELLO, ("C", last))
    result = cli("replay", capture, *TO, *target("server"), status=status)
    assert said in result.stderr
    assert result.stdout.count("'hello'") == 2  # the health check is not part of the log


@pytest.mark.parametrize(
    ("last", "status", "said"),
    [
        (b"exit 0\n", 0, "the target is well"),
        (b"abort\n", 1, "crash: the target was killed by SIGABRT"),
        (b"raise\n", 1, "crash: the target exited with status 1 after an error report"),
        (b"exit 7\n", 1, "crash: the target exited with status 7"),
        (b"hang\n", 1, "hang: the target was still running"),
    ],
)
def test_a_client(cli, last, status, said):
    capture = transcript(cli, "lines", ("S", last))
    assert (
        said
        in cli("replay", capture, "--listen", "{port}", *target("client"), status=status).stderr
    )


def test_a_finding_knows_its_clients_healthy_statuses(cli):
    notes = Baseline(frozenset({7}), leaves=True).as_notes()
    cli(
        "replay",
        transcript(cli, "lines", ("S", b"exit 7\n"), notes=notes),
        "--listen",
        0,
        *target("client"),
    )


def test_a_server_for_one_client_is_not_used_up_and_may_leave_unless_in_a_finding(cli):
    cli("replay", transcript(cli, "lines", *HELLO), *TO, *target("single"), "--check")
    finding = transcript(cli, "lines", *HELLO, notes=Baseline().as_notes())
    assert "exited with status 0" in cli("replay", finding, *TO, *target("single"), status=1).stderr


def test_a_finding_keeps_the_opening_that_its_case_lacks(cli):
    opening = opening_of(open_capture(transcript(cli, "lines", *HELLO, name="healthy.jsonl")))
    case = list(open_capture(transcript(cli, "lines", ("C", b"hang\n"))))
    write_capture(cli.folder / "case.jsonl", [*case, *as_health_check(opening)])
    result = cli("replay", "case.jsonl", *TO, *target("server"), "--timeout", "0.2", status=1)
    assert "hang: " in result.stderr
    assert "hello" not in result.stdout


def test_a_greeting_is_the_opening_only_if_nothing_is_answered(cli):
    def opening(*steps):
        return [item.data for item in opening_of(open_capture(transcript(cli, "lines", *steps)))]

    greeting = ("S", b"hi\n")
    assert opening(greeting, *HELLO, *HELLO) == [b"hi\n", b"hello\n", b"hello\n"]
    assert opening(greeting, greeting, HELLO[0]) == [b"hi\n"]
    assert opening(HELLO[0]) == []


def test_a_udp_server(cli):
    capture = transcript(cli, "lines", *HELLO, ("C", b"abort\n"), transport="udp")
    assert "SIGABRT" in cli("replay", capture, *TO, *target("udp"), status=1).stderr


def test_output_is_bounded_escaped_and_without_secrets_and_a_shell_hides_no_signal(cli):
    login = b'{"token": "s3cr3t-token"}\n'
    steps = ("C", b"shout\n"), ("C", login), ("S", login), ("C", b"abort\n")
    command = f"cd / && {target('server')[1]}; exit $?"
    said = cli(
        "replay", transcript(cli, "lines", *steps), *TO, "--target", command, status=1
    ).stderr
    assert "the target was killed by SIGABRT" in said
    assert "\\x1b]0;title\\x07 the end" in said
    assert "got b" in said
    assert "s3cr3t" not in said
    assert len(said) < 20_000


@pytest.mark.parametrize(
    ("how", "wrapper"),
    [
        (signal.SIGINT, ""),
        (signal.SIGKILL, ""),
        (signal.SIGTERM, OWN_GROUP),
        (signal.SIGKILL, OWN_GROUP),
    ],
)
def test_no_process_outlives_midwire(cli, how, wrapper):
    capture = transcript(cli, "lines", ("C", b"family\n"), ("C", b"later\n", 3600))
    replay = cli.start("replay", capture, *TO, "--target", wrapper + target("server")[1])
    family = replay.stdout.wait_for(r"'(\d+) (\d+)'").groups()
    assert all(map(is_running, family))
    replay.process.send_signal(how)
    replay.wait()
    eventually(lambda: not any(map(is_running, family)), lambda: "a target has outlived midwire")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


def test_a_target_that_cannot_be_used_is_explained(cli, peers):
    capture = transcript(cli, "lines", *HELLO)
    taken = ("--to", f"127.0.0.1:{peers.server().port}")
    for arguments, complaint in [
        ((*TO, "--target", "./absent"), "cannot run './absent': no such file"),
        ((*TO, "--target", "echo 'oops"), "no closing quotation"),
        ((*TO, "--target", "echo bad flag; exit 3"), "status 3 before it listened"),
        ((*TO, "--target", "sleep 300", "--start-timeout", "0.1"), "within 0.1 s; pass it {port}"),
        ((*taken, *target("server")), "something already listens"),
        (
            ("--listen", 0, "--target", "echo usage"),
            "before the target ended (its last output: usage)",
        ),
    ]:
        assert complaint in cli.refuses("replay", capture, *arguments)
