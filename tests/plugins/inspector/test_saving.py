"""A filtered capture shows its rows as the whole run did."""

import re
import urllib.request

from midwire.api import start_proxy
from midwire_plugins.inspector import Inspector
from tests.support.inspector import LINK, Talk
from tests.support.tetrinet import chat

GAME = [b"playerjoin 2 ann\xff", b'f 2 "33\xff', chat("private"), b"f 2 #44\xff", b"f 2 $55\xff"]
LAST = "f.cells[x=2]"


def save(link, selector, path):
    urllib.request.urlretrieve(link.replace("/?", f"/capture.jsonl?selector={selector}&"), path)
    return path


def last_pictures(talk):
    talk.rows(LAST)
    (row,) = talk.until(lambda state: state["rows"])["rows"]
    return talk.detail(number=row["number"])["pictures"]


def test_the_boards_are_whole_however_often_it_is_filtered_and_saved(inspect, cli):
    run = inspect("tetrinet", "--set", "f.cells[x=1].y=9")
    run.server.send(b"".join(GAME) + b"f 2 $66\xff")
    talk = run.talk()
    talk.wait_for_total(len(GAME) + 2)
    (board,) = live = last_pictures(talk)
    assert (board["title"], board["rows"][0][0], board["rows"][9][1]) == ("2 ann", "1", "2")
    whole = save(run.link, "", cli.folder / "whole.jsonl")
    filtered = save(run.link, LAST, cli.folder / "filtered.jsonl")
    assert b"private".hex() not in filtered.read_text()
    assert filtered.read_text().count('"context"') == 3

    cli("convert", filtered, "converted.jsonl")
    verbose = cli("show", whole, "-v", "--only", LAST).stdout
    assert "2 ann" in verbose
    for number, arguments in enumerate([["converted.jsonl"], [whole, "--only", LAST]]):
        link = cli.start("show", *arguments, "--ui").stderr.wait_for(LINK)[1]
        with Talk(link) as reopened:
            assert last_pictures(reopened) == live
        again = save(link, LAST, cli.folder / f"{number}.jsonl")
        assert verbose in cli("show", again, "-v").stdout


def test_a_capture_tells_of_what_had_left_the_history(peers, cli):
    upstream = peers.server()
    with start_proxy("tetrinet", f"127.0.0.1:{upstream.port}") as proxy:
        proxy.add_plugin(inspector := Inspector(history_bytes=20_000))
        _, server = upstream.meet(proxy)
        server.send(b"".join([*GAME[:-1], chat("filler") * 200, GAME[-1]]))
        with Talk(inspector.link) as talk:
            last_pictures(talk)
        saved = save(inspector.link, LAST, cli.folder / "saved.jsonl")
    assert re.search(r"\(gap\) +earlier messages had left", cli("show", saved).stdout)
