"""What others may do to the files of a recording, while it runs and afterwards."""

import gzip
import re
import shutil
import signal
from pathlib import Path

import pytest

from tests.interop.namespace import eventually
from tests.support.captures import SAMPLES, holds, said

FIRST, SECOND = b'{"n": 1, "password": "hunter2-one"}\n', b'{"n": 2, "password": "hunter2-two"}\n'
BOTH = [("client", FIRST), ("client", SECOND)]
VERSION_1 = Path(__file__).with_name("version-1.jsonl")


class Recording:
    """A run that has recorded FIRST."""

    def __init__(self, cli, peers):
        self.path = cli.folder / "out" / "a.jsonl"
        self.path.parent.mkdir()
        self.secrets = self.path.with_name("a.jsonl.secrets")
        server = peers.server()
        self.proxy = cli.proxy("lines", server.port, "--record", self.path, "--overwrite")
        self.client, self.upstream = server.meet(self.proxy)
        self.send(FIRST)
        eventually(lambda: holds(self.path, b'"n": 1'), lambda: "nothing reached the disk")

    def send(self, data):
        self.client.send(data)
        self.upstream.expect(data)

    def finish(self):
        self.send(SECOND)
        self.proxy.process.send_signal(signal.SIGINT)
        return self.proxy.wait()

    def recovered(self):
        return Path(re.search(r"is now in (\S+)", self.proxy.stderr.text)[1])


@pytest.fixture
def recording(cli, peers):
    return Recording(cli, peers)


def test_no_second_writer_gets_at_it_by_any_name(cli, recording):
    (cli.folder / "soft.jsonl").symlink_to(recording.path)
    (cli.folder / "hard.jsonl").hardlink_to(recording.path)
    (cli.folder / "secret.jsonl").symlink_to(recording.secrets)
    run = "run", "raw", "--listen", 0, "--to", "127.0.0.1:1", "--overwrite", "--record"
    convert = "convert", "--overwrite", SAMPLES / "tetrinet.jsonl"
    for name in recording.path, "soft.jsonl", "hard.jsonl", "secret.jsonl":
        assert "being recorded by another run" in cli.refuses(*run, name)
    for name in recording.path, "hard.jsonl":
        assert "being recorded by another run" in cli.refuses(*convert, name)
    assert "secrets" in cli.refuses(*run, recording.secrets)
    assert (recording.finish(), said(recording.path)) == (0, BOTH)


@pytest.mark.parametrize("what", ["capture", "secrets", "folder"])
def test_what_is_deleted_is_told_and_saved_again(recording, what):
    if what == "folder":
        shutil.rmtree(recording.path.parent)
    else:
        (recording.path if what == "capture" else recording.secrets).unlink()
    assert recording.finish() == 2
    assert "was deleted, moved or replaced" in recording.proxy.stderr.text
    assert said(recording.recovered()) == BOTH
    assert (recording.recovered() == recording.path) == (what != "folder")
    shutil.rmtree(recording.recovered().parent)


@pytest.mark.parametrize("in_place", [False, True])
def test_what_takes_its_place_is_left_alone(recording, in_place):
    if not in_place:
        recording.path.unlink()
    recording.path.write_text("another's")
    assert recording.finish() == 2
    assert recording.path.read_text() == "another's"
    assert recording.recovered().name == "a.recovered-1.jsonl"
    assert said(recording.recovered()) == (BOTH[1:] if in_place else BOTH)


@pytest.mark.parametrize("capture", ["a.jsonl", "a.jsonl.gz"])
@pytest.mark.parametrize("ending", [".secrets", ".secrets.gz"])
def test_either_file_may_be_gzipped(tmp_path, capture, ending):
    for source, name in (VERSION_1, capture), (Path(f"{VERSION_1}.secrets"), f"a.jsonl{ending}"):
        content = source.read_bytes()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    assert said(tmp_path / capture) == said(VERSION_1)
    assert b"not-a-real-token" in said(tmp_path / capture)[0][1]


def test_a_gzipped_pcap_finds_its_secrets_too(cli):
    cli("convert", VERSION_1, "a.pcap")
    (cli.folder / "a.pcap.gz").write_bytes(gzip.compress((cli.folder / "a.pcap").read_bytes()))
    assert said(cli.folder / "a.pcap.gz") == said(VERSION_1)
