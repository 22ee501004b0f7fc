import json
import math
import random
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midwire import ABSENT, Change, Options, Pipeline, UsageError, load_protocol
from midwire.capture import missing_secrets, open_capture, write_capture
from midwire.fields.paths import same
from tests.support.captures import SAMPLES, holds, said, shown, story, write_lines
from tests.support.tetrinet import chat

VERSION_1 = Path(__file__).with_name("version-1.jsonl")
GAME = [("client", chat("a")), ("server", chat("b"))]

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.binary()
    | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abc"), inner, max_size=3),
    max_leaves=6,
)


def connection_of(protocol, **options):
    return Pipeline(load_protocol(protocol), Options(**options)).new_connection()


def test_version_1_opens_for_ever():
    """Never record this file again: it stands for the captures that users have kept."""
    capture = open_capture(VERSION_1)
    assert (capture.protocol.name, capture.transport) == ("ribbon", "websocket")
    events = [each for each in story(VERSION_1) if isinstance(each, str)]
    assert events[:3] == ["open", "request", "response"]
    assert {"ping", "pong", "close-frame", "close"} < set(events)
    authorize, edited, dropped, kept, injected = capture.messages()
    assert authorize.view["data"]["token"] == "not-a-real-token"
    assert edited.changes[0] == (("data",), "hello", "edited", "override")
    assert (edited.as_arrived().view["data"], edited.view["data"]) == ("hello", "edited")
    assert (dropped.dropped, dropped.by, kept.remarks) == (True, "override", ("delay 1ms",))
    assert injected.injected
    masked = [missing_secrets(item) for item in capture.items(secrets=False)]
    assert list(filter(None, masked)) == [["the request's Cookie header"], ["authorize.data.token"]]


def test_the_samples_name_no_path_of_the_machine_that_made_them():
    for path in SAMPLES.glob("*.jsonl"):
        assert "grammar" not in json.loads(path.read_text().partition("\n")[0])


@settings(max_examples=60)
@given(st.binary(), st.binary(), VALUES, VALUES | st.just(ABSENT), st.text(st.characters()))
def test_any_message_comes_back_as_it_was(tmp_path_factory, arrived, sent, old, new, by):
    message = connection_of("raw", reveal_secrets=True).read("server", "text", arrived, math.pi)
    message.rewrite(sent, [Change(("data", 0, by), old, new, by)])
    write_capture(path := tmp_path_factory.getbasetemp() / "any.jsonl", [message], overwrite=True)
    (again,) = open_capture(path).messages()
    assert (again.original, again.data, again.time, again.kind) == (arrived, sent, math.pi, "text")
    assert same(list(again.changes[0]), list(message.changes[0]))


@pytest.mark.parametrize(
    "vary",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: b"\xef\xbb\xbf\r\n" + text.replace(b"\n", b"\r\n \r\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace(b'{"time"', b'{"from a later release": 1, "time"'),
        lambda text: text if b"crc32" in text else text.replace(b'm":"client"', b'm":" Client"'),
        lambda text: text.replace(b'"version":1', b'"version":"1"').replace(b'n":1,', b'n":1.0,'),
    ],
)
def test_a_capture_that_went_through_windows_or_an_editor(tmp_path, vary):
    for suffix in "", ".secrets":
        (tmp_path / f"G.JSONL{suffix}").write_bytes(vary(Path(f"{VERSION_1}{suffix}").read_bytes()))
    assert story(tmp_path / "G.JSONL") == story(VERSION_1)


def test_lines_may_be_removed_moved_and_edited_by_hand(tmp_path):
    connection, path = connection_of("lines"), tmp_path / "game.jsonl"
    logins = [b'{"n": %d, "password": "secret-%d"}\n' % (n, n) for n in range(4)]
    write_capture(path, [connection.read("client", "binary", data, 1.0) for data in logins])
    header, opening, *lines = path.read_text().splitlines(keepends=True)
    edited = lines[1].replace(b'"n": 1'.hex(), b'"n": 7'.hex())
    path.write_text("".join([header, opening, lines[3], lines[0], lines[0], edited]))
    *intact, changed = open_capture(path).messages()
    assert [each.data for each in intact] == [logins[3], logins[0], logins[0]]
    assert (changed.view["n"], changed.hidden) == (7, (("password",),))


def test_a_secret_in_an_edit_or_in_a_broken_message_stays_out(tmp_path):
    connection, path = connection_of("lines"), tmp_path / "game.jsonl"
    edited = connection.read("client", "binary", b'{"token": "first-secret"}\n', 1.0)
    edited.fields["token"] = "second-secret"
    edited.commit_edits("me")
    broken = connection.read("client", "partial", b'{"token": "third-secret', 1.0)
    write_capture(path, [edited, broken])
    assert not holds(path, b"-secret")
    again, broken_again = open_capture(path).messages()
    assert (again.changes, again.data, broken_again.data) == (
        edited.changes,
        edited.data,
        broken.data,
    )


def test_a_cut_off_last_line_is_only_a_warning(cli):
    path = write_lines(cli.folder / "game.jsonl", GAME)
    path.write_bytes(path.read_bytes()[:-9])
    result = cli("show", path)
    assert "game.jsonl, line 4: the last line is cut off" in result.stderr
    assert result.stdout.count("pline") == 1


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"version": 1', '"version": 2, "protocol": []', "format version 2"),
        ('"tetrinet"', '"tetris"', "no protocol 'tetris'"),
        ('"from":"client"', '"from":"me"', "line 3: .*'me'"),
        ('"client","hex":"', '"client","hex":"z', "line 3: non-hexadecimal"),
        ('"client",', '"client"', "line 3: not JSON at column"),
        ('"client","hex"', '"client","bytes"', "line 3: a line needs"),
        ('"time":1800000000', '"time":1e300', "line 3: .*time"),
        ('"open"', r'"\u001b[2J"', "line 2: .*event"),
        ('"midwire": "capture",', "", "line 1: not a capture"),
        ("\n", "\r", "lines end in CR alone"),
        ('{"midwire"', '```json\n{"midwire"', "begins '```json'"),
        ('{"midwire"', '{\n"midwire"', "one whole JSON object"),
    ],
)
def test_damage_is_told_with_the_file_the_place_and_the_cause(tmp_path, old, new, complaint):
    path = write_lines(tmp_path / "game.jsonl", GAME)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UsageError, match=f"game.jsonl.*{complaint}"):
        said(path)


def test_wrong_files_get_exit_2(cli):
    assert "no such file" in cli.refuses("show", "absent.jsonl")
    assert "empty.jsonl: the file is empty" in cli.refuses("show", cli.write("empty.jsonl", ""))
    assert "not a capture" in cli.refuses("show", cli.write("photo.jsonl", b"\x89PNG\r\n\x1a\n"))
    assert "is a directory" in cli.refuses("show", cli.folder)
    assert "only the secrets" in cli.refuses("show", f"{VERSION_1}.secrets")


def test_opening_a_capture_runs_no_file_that_it_names(cli):
    grammar = cli.write("trap.py", "open('sprung', 'w')")
    for key in "grammar", "protocol":
        header = {"midwire": "capture", "version": 1, key: str(grammar)}
        assert "--protocol" in cli.refuses("show", cli.write("g.jsonl", json.dumps(header)))
    assert not (cli.folder / "sprung").exists()


def test_bare_lines_need_no_header(cli):
    path = cli.write(
        "bare.jsonl", json.dumps({"conn": 0, "from": "client", "hex": chat("a").hex()})
    )
    assert shown(cli, path, "--protocol", "tetrinet")[1]["fields"] == {"player": 1, "text": "a"}


@settings(max_examples=100)
@given(st.integers(0, 2**32))
def test_any_damage_gives_items_or_a_clear_error(tmp_path_factory, seed):
    rng, path = random.Random(seed), tmp_path_factory.getbasetemp() / "damaged.jsonl"
    lines = [json.loads(line) for line in VERSION_1.read_text().splitlines()]
    place = rng.choice(lines)
    while isinstance(child := place[key := rng.choice(list(place))], dict) and child:
        place = child
    place[key] = rng.choice([None, -1, 1e300, "", "open", "00", [], [[{}]], {}, True, "\ud800"])
    path.write_text("\n".join(map(json.dumps, lines)))
    with suppress(UsageError):
        assert all(item.redacted().time >= 0 for item in open_capture(path))
