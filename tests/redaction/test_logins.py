"""A login that a person types carries the real password, even with a typo in the command."""

import pytest


@pytest.mark.parametrize(
    "command",
    [
        "/po",
        "/opp",
        "/oop",
        "/ip",
        "/o[",
        "/0p",
        "//op",
        "/ op",
        "/OPP",
        "/amdin",
        "/admn",
        "/login",
    ],
)
def test_in_chat(cli, command):
    lines = [f"pline 1 {command} sesame", f"gmsg <bob> {command} sesame"]
    shown = cli("decode", "tetrinet", input="\n".join(lines)).stdout
    assert shown.count(f"{command} ******") == 2


@pytest.mark.parametrize("protocol", ["raw", "lines", "words"])
@pytest.mark.parametrize(
    "command",
    [
        "AUHT",
        "atuh",
        "AUT",
        "AUTHH",
        "AUTJ",
        "AUHT bob",
        "PSAS",
        "PAS",
        "pasword",
        "LOGIN bob",
        "a1 login bob",
        "OPER bob",
        "NS IDENTIFY",
        "PRIVMSG NickServ :IDENTIFY bob",
        "/op",
        "/register bob",
    ],
)
def test_at_the_start_of_a_line(run, protocol, command):
    talk = run(protocol)
    talk.read(f"{command} sesame\r\n")
    talk.read("-ERR unknown command, with args beginning with: 'sesame'\r\n", "server")
    assert talk.shows(command.split()[0]) and not talk.shows("sesame")


def test_in_redis_however_it_is_read(run):
    command = b"*2\r\n$4\r\nAUHT\r\n$6\r\nsesame\r\n"
    for protocol, pieces in [
        ("raw", [command]),
        ("raw", [command[:14], command[14:]]),
        ("lines", command.splitlines(keepends=True)),
        ("docs/examples/resp.py", [command]),
    ]:
        talk = run(protocol)
        stored = b"".join(talk.read(piece).data for piece in pieces)
        assert stored == command.replace(b"sesame", b"******"), protocol


@pytest.mark.parametrize("protocol", ["raw", "lines", "words"])
@pytest.mark.parametrize(
    "line",
    [
        *("/top players", "/tp player1", "/up there", "/ip 10.0.0.1", "/opp is very good"),
        *("/admins online", "see a/po file", "AUTO mode1", "past midnight", "MASS 5000"),
        *("PASV now1", "PATH /tmp", "pas de deux", "an AUHT here", "GET /po HTTP/1.1", "PAS 2"),
        *("login failed again", "LOGIN OK welcome", "LOGIN bob 1.13", "go to /login first"),
    ],
)
def test_ordinary_lines_stay(run, protocol, line):
    assert not run(protocol).read(f"{line}\n").hidden
