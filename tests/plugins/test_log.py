import os
import pty
import re
import threading

import pytest

from tests.support.command import Output
from tests.support.tetrinet import chat, newgame


@pytest.fixture
def logged(cli, peers):
    def log(data, *options, **popen):
        server = peers.server()
        proxy = cli.proxy("tetrinet", server.port, *options, **popen)
        client, upstream = server.meet(proxy)
        upstream.send(data)
        upstream.close()
        client.read_all()
        return proxy.stop()

    return log


def test_a_line_shows_fields_percentages_and_edits(logged):
    log = logged(newgame() + chat("hi"), "--set", "newgame.starting_level=10").stdout.text
    rules, said = [line for line in log.splitlines() if "server>" in line]
    assert re.fullmatch(r"\d\d:\d\d:\d\d\.\d{3} #1   server> pline +player=1 text='hi'", said)
    assert rules.index("starting_height=0") == said.index("player=1")
    assert "block_frequencies=line:15%,square:15%,left_l:14%" in rules
    assert rules.endswith("[starting_level: 1 -> 10 by override]")


def test_text_and_json_use_the_same_field_names(logged):
    text = logged(newgame()).stdout.text
    (message,) = logged(newgame(), "--format", "json").messages()
    assert re.findall(r"(\w+)=", text) == list(message["fields"])


def test_json_flags_a_bad_message_and_has_events(logged):
    opened, bad, closed = logged(b"lvl 1 x\xff", "--format", "json").entries()
    assert (opened["event"], closed["event"]) == ("open", "close")
    assert (bad["name"], bad["hex"]) == ("lvl", b"lvl 1 x\xff".hex())
    assert bad["error"] == "level at byte 6: expected an integer"


@pytest.mark.parametrize("options", [(), ("-v",), ("--format", "json")])
def test_wire_text_cannot_reach_the_terminal(logged, options):
    nasty = "\x1b[2J\r\n{0}<red>\x9b\x07"
    data = chat(nasty) + f"sb 1 {nasty} 1\xff{nasty}\xffplayerjoin 1 {nasty}\xff".encode("latin-1")
    proxy = logged(data, *options)
    assert "{0}<red>" in proxy.stdout.text
    assert (proxy.stdout.text + proxy.stderr.text).replace("\n", "").isprintable()
    assert not re.search(r"^\{0", proxy.stdout.text, re.MULTILINE)


def test_only_picks_messages(logged):
    log = logged(chat("a") + chat("b") + newgame(), "--only", "pline[text=b]").stdout.text
    assert [line.split("server> ")[1] for line in log.splitlines()] == [
        "pline        player=1 text='b'"
    ]


def test_verbose_names_the_bytes_and_draws_the_board_so_far(logged):
    log = logged(b'f 1 "3H4H\xfff 1 #5H\xff', "-v", "--only", "f.cells[x=2]").stdout.text
    assert re.search(r"0002  31 +1 +player = 1", log)
    assert "| 1 1 2 . . . . . . . . .|" in log


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_is_for_terminals(cli, logged, no_colour):
    cli.env |= {"NO_COLOR": no_colour, "TERM": "xterm"}
    screen, terminal = pty.openpty()
    with open(screen, "rb", 0) as reader, open(terminal, "wb") as writer:
        logged(chat("hi"), stdout=writer)
        assert (b"\x1b[" in reader.read(4096)) == (not no_colour)


FLOOD = [chat(f"{number:06} {'x' * 200}") for number in range(12_000)]


@pytest.fixture
def flooded(cli, peers):
    """A proxy whose log goes to a pipe that the test reads, and a client that awaits a flood."""
    reading, writing = os.pipe()
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, stdout=writing)
    os.close(writing)
    client, upstream = server.meet(proxy)
    upstream.send_meanwhile(b"".join(FLOOD))
    with open(reading, "rb", 0) as pipe:
        yield proxy, client, pipe


def test_a_slow_reader_slows_the_traffic_and_loses_no_line(flooded):
    proxy, client, pipe = flooded
    arrived = threading.Event()
    threading.Thread(target=lambda: (client.expect(b"".join(FLOOD)), arrived.set())).start()
    start = b""
    for _ in range(40):  # two seconds at 2 KB a second: less than the pipe hands its writer at once
        assert not arrived.wait(0.05)
        start += pipe.read(100)
    rest = Output(open(os.dup(pipe.fileno()), "rb"))  # noqa: SIM115
    assert arrived.wait(30)
    proxy.stop()
    assert (start.decode() + rest.whole()).count(" pline ") == len(FLOOD)


def test_a_paused_reader_is_skipped_and_told_what_it_missed(flooded):
    proxy, client, pipe = flooded
    client.expect(b"".join(FLOOD))
    log = Output(open(os.dup(pipe.fileno()), "rb"))  # noqa: SIM115
    log.wait_for("lines were skipped")
    proxy.stop()
    missed = sum(map(int, re.findall(r"(\d+) lines were skipped", log.whole())))
    assert missed + log.text.count(" pline ") == len(FLOOD)


def test_a_reader_that_never_reads_does_not_stop_the_exit(flooded):
    proxy, client, _ = flooded
    client.expect(b"".join(FLOOD))
    assert "lines of the log were skipped" in proxy.stop().stderr.text
