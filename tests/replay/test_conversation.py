"""`midwire replay` against peers that the test drives by hand."""

import json
import os
import re
import select
import signal
import socket
import time
from pathlib import Path

import pytest

from midwire import on
from midwire.api import replay as replay_here
from midwire.replay import answers
from tests.support.command import PATIENCE
from tests.support.replays import as_client, as_server, transcript

ROOT = Path(__file__).parents[2]
ABCD = [("C", b"A\n"), ("S", b"B\n"), ("C", b"C\n"), ("S", b"D\n")]
PATIENT = ("--timeout", PATIENCE)


def is_silent(peer):
    return not select.select([peer.socket], [], [], 0)[0]


def line(**fields):
    return json.dumps(fields).encode() + b"\n"


def test_a_client_waits_for_each_answer_before_it_goes_on(cli, peers):
    capture = transcript(cli, "lines", *ABCD)
    replay, server = as_client(cli, peers, capture, "--check", "--format", "json", *PATIENT)
    server.expect(b"A\n")
    replay.stdout.wait_for('"A"')
    assert is_silent(server)
    server.send(b"B\n")
    server.expect(b"C\n")
    server.send(b"D\n")
    assert server.read_all() == b""
    assert replay.wait() == 0
    assert [each["fields"]["text"] for each in replay.messages()] == list("ABCD")
    assert "2 sent, 2 received, as recorded" in replay.stderr.text


def test_a_server_plays_the_other_half_and_skips_a_recorded_port_probe(cli, peers):
    steps = [("C1", "close"), *((f"{who}2", what) for who, what in ABCD)]
    replay = as_server(cli, transcript(cli, "lines", *steps), "--check", *PATIENT)
    client = peers.connect(replay.port)
    client.send(b"A\n")
    client.expect(b"B\n")
    client.send(b"C\n")
    assert client.read_all() == b"D\n"
    assert replay.wait() == 0


def test_connections_keep_their_recorded_order(cli, peers):
    steps = [("C1", b"a\n"), ("S1", b"b\n"), ("C2", b"c\n"), ("S1", b"d\n"), ("C2", b"e\n")]
    replay, first = as_client(cli, peers, transcript(cli, "lines", *steps), "--check", *PATIENT)
    first.expect(b"a\n")
    assert is_silent(replay.server)
    first.send(b"b\n")
    second = replay.server.accept()
    second.expect(b"c\n")
    replay.stdout.wait_for("'c'")
    assert is_silent(second)
    first.send(b"d\n")
    second.expect(b"e\n")
    assert replay.wait() == 0


@pytest.mark.parametrize(
    ("options", "status"), [((), 1), (("--any-order",), 0), (("--ignore", "*[text=C]"), 0)]
)
def test_two_answers_that_change_places_are_a_difference(cli, peers, options, status):
    capture = transcript(cli, "lines", ("C", b"A\n"), ("S", b"B\n"), ("S", b"C\n"))
    replay, server = as_client(cli, peers, capture, "--check", *options, *PATIENT)
    server.expect(b"A\n")
    server.send(b"C\nB\n")
    assert replay.wait() == status
    assert bool(re.search("'C' came before .*'B'", replay.stderr.text)) == bool(status)


def test_connections_that_all_stream_do_not_outrun_the_recording(cli, peers, monkeypatch):
    monkeypatch.setattr(answers, "MOST_EARLY", 1000)
    lines, numbers, server = [b"%030d\n" % n for n in range(2000)], "1234", peers.server()
    steps = [(f"S{number}", each) for each in lines for number in numbers]
    greetings = [(f"C{number}", number.encode() + b"!\n") for number in numbers]
    capture = cli.folder / transcript(cli, "lines", *greetings, *steps)

    @on("*[text=4!]")
    def answer_at_once(_):
        for _ in numbers:
            server.accept().send(b"".join(lines))

    report = replay_here(capture, to=server.port, speed=None, check=True, plugins=[answer_at_once])
    assert (report.outcome.answers, report.outcome.differences) == (8000, [])


def test_a_second_client_that_never_comes_does_not_stop_the_first(cli, peers):
    capture = transcript(cli, "lines", ("S1", b"a\n"), ("S2", b"b\n"), ("S1", b"c\n"))
    replay = as_server(cli, capture, "--timeout", "0.1")
    assert peers.connect(replay.port).read_all() == b"a\nc\n"
    assert replay.wait() == 0
    assert "connection 2: no client connected within 0.1 s" in replay.stderr.text
    replay = as_server(cli, capture, "--conn", 2)
    assert peers.connect(replay.port).read_all() == b"b\n"


@pytest.mark.parametrize(("speed", "recorded", "least"), [("100x", 30, 0.3), ("MAX", 3600, 0)])
def test_pauses_are_kept_scaled_or_left_out(cli, peers, speed, recorded, least):
    capture = transcript(cli, "lines", ("S", b"a\n", 5), ("S", b"b\n", 5 + recorded))
    replay = as_server(cli, capture, "--speed", speed)
    started = time.monotonic()
    client = peers.connect(replay.port)
    client.half_close()  # that is not leaving
    assert client.read_all() == b"a\nb\n"
    assert time.monotonic() - started >= least


def test_a_burst_is_spaced_out_for_a_server_unless_that_is_turned_off(cli, peers):
    capture = transcript(cli, "lines", ("C", b"a\n"), ("C", b"b\n"))
    replay, server = as_client(cli, peers, capture, "--spacing", 0.2, "--format", "json")
    assert server.read_all() == b"a\nb\n"
    assert replay.wait() == 0
    first, second = replay.messages()
    assert second["time"] - first["time"] > 0.1
    _, server = as_client(cli, peers, capture, "--spacing", 0)
    assert server.socket.recv(9) == b"a\nb\n"


def test_a_peer_that_leaves_ends_the_pauses(cli, peers):
    capture = transcript(cli, "lines", ("C", b"a\n"), ("C", b"b\n", 3600), ("S", b"c\n"))
    replay, server = as_client(cli, peers, capture, "--check")
    server.expect(b"a\n")
    server.reset()
    assert replay.wait() == 1
    assert "1 message was not sent: lost the server" in replay.stderr.text
    assert "'c': the server closed the connection" in replay.stderr.text


def test_silence_costs_little_more_than_one_timeout(cli, peers):
    capture = transcript(cli, "lines", *ABCD * 100)
    replay, server = as_client(cli, peers, capture, "--timeout", "0.5")
    assert (
        server.read_all() == b"A\nC\n" * 100
    )  # a time-out each would outlast the socket's patience
    assert replay.wait() == 0
    assert "did not come within 500 ms" in replay.stderr.text
    assert "200 missing" in replay.stderr.text


@pytest.mark.parametrize(
    ("ignore", "status"),
    [((), 1), (("--ignore", "*.at"), 1), (("--ignore", "*.at", "--ignore", "*.rows[*].id"), 0)],
)
def test_check_compares_field_by_field(cli, peers, ignore, status):
    capture = transcript(cli, "lines", ("S", line(at=1, rows=[{"id": 1, "n": 2}], same=0)))
    replay, server = as_client(cli, peers, capture, "--check", *ignore, *PATIENT)
    server.send(line(same=0, at=2, rows=[{"id": 7, "n": 2}]))
    assert replay.wait() == status
    assert (".at: recorded 1, got 2" in replay.stderr.text) == (not ignore)
    assert (".rows[0].id: recorded 1, got 7" in replay.stderr.text) == bool(status)
    assert "same" not in replay.stderr.text


def test_check_notices_an_answer_too_many_unless_it_is_ignored(cli, peers):
    capture = transcript(cli, "tetrinet", ("S", b"playernum 2\xff"))
    for ignore, status in ((), 1), (("--ignore", "pline[player=0]"), 0):
        replay, server = as_client(cli, peers, capture, "--check", *ignore, *PATIENT)
        server.send(b"playernum 2\xffpline 0 \x1b[2Jhi\xff")
        assert replay.wait() == status
        assert ("unexpected pline" in replay.stderr.text) == bool(status)
        assert "\x1b" not in replay.stderr.text


def test_a_difference_shows_no_secret(cli, peers):
    capture = transcript(
        cli, "lines", ("S", line(token="recorded-secret", deep={"password": "old-pw"}))
    )
    replay, server = as_client(cli, peers, capture, "--check", *PATIENT)
    server.send(line(token="the-live-secret", deep=[{"password": "new-pw"}]))
    assert replay.wait() == 1
    said = replay.stdout.text + replay.stderr.text
    assert "token: recorded <hidden>, got <hidden>" in said
    assert not any(secret in said for secret in ("-secret", "-pw"))


@pytest.mark.parametrize(("answer", "status"), [(b"hello world", 0), (b"hello you", 1)])
def test_a_raw_stream_may_be_cut_anywhere(cli, peers, answer, status):
    capture = transcript(cli, "raw", ("S", b"hel"), ("S", b"lo world"), ("C", b"bye"))
    replay, server = as_client(cli, peers, capture, "--check", *PATIENT)
    server.send(answer[:5])
    replay.stdout.wait_for("hello")
    assert is_silent(server)
    server.send(answer[5:])
    assert server.read_all() == b"bye"
    assert replay.wait() == status
    assert ("from byte 6: recorded (5 B) 'world', got (3 B) 'you'" in replay.stderr.text) == bool(
        status
    )


def test_a_half_close_is_replayed_and_the_answer_after_it_is_read(cli, peers):
    capture = transcript(cli, "lines", ("C", b"a\n"), ("C", "eof"), ("S", b"b\n"), ("S", "eof"))
    replay, server = as_client(cli, peers, capture, "--check", *PATIENT)
    assert server.read_all() == b"a\n"
    server.send(b"b\n")
    server.close()
    assert replay.wait() == 0


def test_a_reset_is_replayed(cli, peers):
    capture = transcript(cli, "lines", ("S", b"a\n"), ("C", "reset"))
    replay, server = as_client(cli, peers, capture, *PATIENT)
    server.send(b"a\n")
    with pytest.raises(ConnectionResetError):
        server.read(1)
    assert replay.wait() == 0


def test_a_server_that_no_longer_closes_first_is_a_difference(cli, peers):
    capture = transcript(cli, "lines", ("C", b"quit\n"), ("S", "eof"))
    replay, _ = as_client(cli, peers, capture, "--check", "--timeout", "0.1")
    assert replay.wait() == 1
    assert "the server did not close it within 100 ms" in replay.stderr.text


def test_a_peer_that_stops_reading_is_given_up(cli, peers):
    capture = transcript(cli, "raw", *[("C", bytes(1 << 19))] * 32)
    replay, _ = as_client(cli, peers, capture, "-q", "--timeout", "0.2")
    assert replay.wait() == 0
    assert "not sent: the server stopped reading" in replay.stderr.text


def test_edits_faults_and_recording_work_and_the_recording_replays_what_was_sent(cli, peers):
    steps = [("C", line(n=1)), ("C", line(junk=1)), ("S", line(ok=1)), ("C", line(last=1))]
    rules = cli.write("rules.toml", '[[rule]]\nmatch = "*.last"\ndelay = "50ms"\n')
    edits = ["--set", "*.n=2", "--drop", "*[junk=1]", "--drop", "server:*", "--rules", rules]
    for capture, options in [
        (transcript(cli, "lines", *steps), [*edits, "--record", "edited.jsonl"]),
        ("edited.jsonl", []),
    ]:
        replay, server = as_client(cli, peers, capture, "--check", *options, *PATIENT)
        server.expect(line(n=2))
        server.send(line(ok=1))
        assert server.read_all() == line(last=1)
        server.close()
        assert replay.wait() == 0, replay.stderr.text


def test_the_documented_plugin_copies_a_live_nonce(cli, peers):
    capture = transcript(cli, "lines", ("S", line(nonce="old")), ("C", line(nonce="old", n=1)))
    plugin = ROOT / "docs/examples/copy_nonce.py"
    checks = ("--check", "--ignore", "*.nonce")
    replay, server = as_client(cli, peers, capture, "--plugin", plugin, *checks, *PATIENT)
    server.send(line(nonce="new"))
    assert server.read_all() == line(nonce="new", n=1)
    assert replay.wait() == 0


def test_secrets_come_from_their_file_or_from_set(cli, peers):
    cli("convert", transcript(cli, "lines", ("C", line(password="hunter2"))), "login.jsonl")

    def sent(*options):
        replay, server = as_client(cli, peers, "login.jsonl", *options)
        data = server.read_all()
        server.close()
        assert replay.wait() == 0
        assert "hunter" not in replay.stdout.text + replay.stderr.text
        return json.loads(data)["password"], replay.stderr.text

    assert sent()[0] == "hunter2"
    (cli.folder / "login.jsonl.secrets").unlink()
    password, said = sent()
    assert password == "*******"
    assert ".password=VALUE' supplies" in said
    password, said = sent("--set", "*.password=hunter3")
    assert password == "hunter3"
    assert "warning" not in said


def test_udp_in_both_roles_is_taken_from_the_capture(cli):
    capture = transcript(cli, "raw", ("C", b"a"), ("C", b""), ("S", b"b"), transport="udp")
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.bind(("127.0.0.1", 0))
        peer.settimeout(PATIENCE)
        replay = cli.start(
            "replay", capture, "--to", f"127.0.0.1:{peer.getsockname()[1]}", "--check", *PATIENT
        )
        (first, sender), second = peer.recvfrom(9), peer.recv(9)
        assert (first, second) == (b"a", b"")
        peer.sendto(b"b", sender)
        assert replay.wait() == 0
        replay = as_server(cli, capture, "--check", *PATIENT)
        for datagram in b"a", b"":
            peer.sendto(datagram, ("127.0.0.1", replay.port))
        assert peer.recv(9) == b"b"
        assert replay.wait() == 0


def test_tls_in_both_roles(cli):
    capture = transcript(cli, "lines", *ABCD)
    server = as_server(cli, capture, "--check", *PATIENT, listen="tls://0")
    to = ("--to", f"tls://localhost:{server.port}")
    assert "certificate is not trusted" in cli.refuses("replay", capture, *to)
    authority = server.stderr.wait_for(r"/\S+\.pem")[0]
    cli("replay", capture, *to, "--upstream-ca", authority, "--check", *PATIENT)
    assert server.wait() == 0


def test_a_terminal_is_shown_progress(cli, peers):
    capture = transcript(cli, "lines", *[("C", b"a\n", step / 10) for step in range(3000)])
    terminal, theirs = os.openpty()
    with open(terminal, "rb", buffering=0) as screen:
        cli.start(
            "replay", capture, "-q", "--to", f"127.0.0.1:{peers.server().port}", stderr=theirs
        )
        os.close(theirs)
        assert re.match(rb"replaying \[#* *\] \d+%", screen.read(100))


def test_an_interrupted_check_does_not_pass(cli):
    replay = as_server(cli, transcript(cli, "lines", *ABCD), "--check")
    replay.process.send_signal(signal.SIGINT)
    assert replay.wait() == 130


def test_mistakes_are_named(cli, peers):
    capture = transcript(cli, "tetrinet", ("C", b"pline 1 hi\xff"))
    dead = f"127.0.0.1:{peers.dead_port()}"
    for arguments, complaint in [
        ((), "either --to"),
        (("--to", dead), "connection refused"),
        (("--to", "127.0.0.1:{port}"), "needs a --target"),
        (("--to", dead, "--speed", "0"), "above 0"),
        (("--to", dead, "--ignore", "plin"), "did you mean 'pline'"),
        (("--to", dead, "--record", capture.name, "--overwrite"), "while it is being replayed"),
        (("--to", dead, "--conn", "9"), "nothing to replay in connection 9"),
    ]:
        assert complaint in cli.refuses("replay", capture, *arguments)
