"""Coverage, answers, the dictionary, the corpus and the report, through the real command."""

import json
import re
import shlex
import sys

from midwire.capture import open_capture
from tests.targets import deep, games

TO = "127.0.0.1:{port}"
SHOP = """
import json, os, socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
def answer(line):
    global moves
    verb, *words = line.split() or [b""]
    moves += verb == b"MOVE"
    %s
    return b"200 ok" if verb in (b"HI", b"MOVE", b"PASS") else b"500 unknown"
while True:
    moves = 0
    with listener.accept()[0] as client:
        try:
            for line in client.makefile("rb"):
                client.sendall(answer(line) + b"\\n")
        except OSError:
            pass
"""


def shop(cli, rule):
    return f"{sys.executable} -S {cli.write('shop.py', SHOP % rule)} {{port}}"


def record(path, *lines):
    talk = [each for line in lines for each in (("client", line + b"\n"), ("server", b"200 ok\n"))]
    return games.record(path, "lines", talk)


def fuzz(cli, target, *more, status):
    said = cli(
        "fuzz", *more, "--to", TO, "--target", target, "--out", "out", "--seed", 1, status=status
    )
    found = [json.loads(each.read_text()) for each in cli.folder.glob("out/*/finding.json")]
    return said.stderr, found


def new_edges(said):
    return int(re.findall(r"(\d+) edges beyond the recording \(the last at", said)[-1])


def test_coverage_finds_deep_bugs_tells_them_apart_and_is_resumed(cli):
    target = deep.store_target(cli.folder)
    said, found = fuzz(cli, target, deep.STORE_RECORDING, "--cases", 400, status=1)
    bugs = [deep.bug_in(each["output"]) for each in found]
    assert len(bugs) == len(set(bugs)) >= 3 and {4, 5} & set(bugs)
    cli(*shlex.split(found[0]["command"])[1:], status=1)
    again, _ = fuzz(cli, target, deep.STORE_RECORDING, "--cases", 1, status=0)
    assert new_edges(again) >= 0.9 * new_edges(said)
    said, _ = fuzz(cli, target, deep.STORE_RECORDING, "--cases", 1, "--no-coverage", status=0)
    assert "no coverage" in said


def test_answers_lead_from_one_word_of_a_dictionary_to_the_next(cli):
    rule = """if verb == bytes([90, 81]):
        return os._exit(9) if words[:1] == [bytes([74, 88])] else b"501 <b>what</b> topic" """
    record(cli.folder / "talk.jsonl", b"HI a")
    options = "--dict", cli.write("words", 'ZQ\nb="\\x4aX"\n'), "--cases", 600
    said, found = fuzz(cli, shop(cli, rule), "talk.jsonl", *options, status=1)
    case = open_capture(cli.folder / shlex.split(found[0]["command"])[2])
    assert b"ZQ JX\n" in [message.data for message in case.messages()]
    assert "no coverage" in said and "afl-clang-fast" in said


def test_the_report_and_the_corpus_hold_no_secret_and_no_markup(cli):
    rule = 'if line == b"HI a" + b"A" * 253 + bytes([10]): sys.exit("<script> swordfish")'
    record(cli.folder / "talk.jsonl", b"PASS swordfish", b"HI a")
    fuzz(cli, shop(cli, rule), "talk.jsonl", "--cases", 60, status=1)
    page = (cli.folder / "out/report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and "text 500 unknown" in page
    files = [each for each in cli.folder.glob("out/**/*") if each.is_file()]
    spellings = b"swordfish", b"swordfish".hex().encode()
    holders = [each for each in files if any(map(each.read_bytes().count, spellings))]
    assert {each.suffix for each in holders} == {".secrets"}
    assert "corpus" in {each.parent.name for each in holders}


def test_a_rare_message_of_a_long_recording_in_a_folder(cli):
    """The server wants ten moves first, so the thinnest version is refused."""
    rule = """if verb == b"BUY":
        return b"503 too soon" if moves < 10 else os._exit(9) if words == [b"0"] else b"200 ok" """
    (cli.folder / "talks").mkdir()
    record(cli.folder / "talks/a.jsonl", b"HI a")
    record(cli.folder / "talks/b.jsonl", *[b"MOVE 1"] * 3000, b"BUY 3")
    only = "--only", "text[text~BUY]"
    said, [found] = fuzz(cli, shop(cli, rule), "talks", *only, "--cases", 150, status=1)
    assert "2,976 repeated messages are left out" in said and len(found["steps"]) == 11
