import stat
from pathlib import Path

import pytest

from midwire.capture import missing_secrets, open_capture
from tests.support.captures import SAMPLES, holds, said, story, write_lines
from tests.support.pcaps import Talk, save
from tests.support.tetrinet import chat

WITH_SECRETS = Path(__file__).parents[1] / "capture/version-1.jsonl"
TOKEN = b"not-a-real-token"


@pytest.mark.parametrize("name", ["out.jsonl", "out.pcapng", "OUT.PCAP", "out.har"])
def test_a_converted_file_keeps_its_secrets_beside_it(cli, name):
    path, secrets = cli.folder / name, cli.folder / f"{name}.secrets"
    cli("convert", WITH_SECRETS, path)
    assert {stat.S_IMODE(each.stat().st_mode) for each in (path, secrets)} == {0o600}
    assert story(path) == story(WITH_SECRETS)
    assert TOKEN.decode() not in cli("show", path).stdout
    assert TOKEN.decode() in cli("show", path, "--reveal-secrets").stdout

    secrets.unlink()
    messages = list(open_capture(path).messages())
    assert not any(TOKEN in each.data for each in messages)
    assert missing_secrets(messages[0]) == ["authorize.data.token"]
    assert messages[1].view["data"] == "edited"


def test_secrets_in_a_foreign_file_are_set_apart(cli):
    talk, login = Talk(), b'{"password": "hunter2-hunter2"}\n'
    source = save(cli.folder / "in.pcap", [*talk.open(), talk.segment("client", login)])
    cli("convert", source, "out.jsonl", "--protocol", "lines")
    assert not holds(cli.folder / "out.jsonl", b"hunter2")
    assert said(cli.folder / "out.jsonl") == [("client", login)]


def test_a_gap_survives_the_way_there_and_back(cli):
    talk = Talk()
    packets = [*talk.open(), *(talk.segment("client", chat(n)) for n in range(3))]
    source = save(cli.folder / "in.pcap", packets[:4] + packets[5:])
    cli("convert", source, "out.pcapng")
    assert story(cli.folder / "out.pcapng") == ["open", chat(0), "gap", chat(2)]


def test_a_large_message_is_cut_into_segments(cli):
    source = write_lines(cli.folder / "in.jsonl", [("server", chat("x" * 300_000))])
    cli("convert", source, "out.pcap")
    assert said(cli.folder / "out.pcap") == said(source)


def test_it_overwrites_only_when_asked(cli):
    old, stale = cli.write("out.jsonl", "precious"), cli.write("out.jsonl.secrets", "its own")
    assert "--overwrite" in cli.refuses("convert", SAMPLES / "tetrinet.jsonl", old)
    assert old.read_text() == "precious"
    cli("convert", SAMPLES / "tetrinet.jsonl", old, "--overwrite")
    assert said(old) == said(SAMPLES / "tetrinet.jsonl")
    assert not stale.exists()
    assert "the capture itself" in cli.refuses("convert", old, old, "--overwrite")


def test_a_refusal_or_a_failure_leaves_nothing_behind(cli):
    source = write_lines(cli.folder / "in.jsonl", [("client", chat("a"))] * 2)
    assert "HAR holds only WebSocket" in cli.refuses("convert", source, "out.har")
    assert "cannot write them" in cli.refuses("convert", source, "out.ttr")
    assert "did you mean '.pcapng'" in cli.refuses("convert", source, "out.pcapgn")
    assert "no such file" in cli.refuses("convert", source, "absent/out.pcap")
    source.write_text(source.read_text() + "damage\n\n{}\n")
    assert "in.jsonl, line 5" in cli.refuses("convert", source, "out.pcap")
    assert [each.name for each in cli.folder.iterdir()] == ["in.jsonl"]
