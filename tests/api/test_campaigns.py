import sys

import pytest
import trio

from midwire import UsageError
from midwire.api import async_fuzz, fuzz, write_capture
from midwire.testing import Conversation

SERVER = """
import json, socket, sys

with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
    while True:
        try:
            with listener.accept()[0] as client:
                for line in client.makefile("rb"):
                    try:
                        parts = int(json.loads(line)["parts"])
                    except Exception:
                        continue
                    client.sendall(b'{"type":"share","size":%d}\\n' % (12 // parts))
        except OSError:
            pass
"""


@pytest.fixture
def campaign(tmp_path):
    talk = Conversation("lines")
    game = [talk.from_client("split", parts=3), talk.from_server("share", size=4)]
    write_capture(tmp_path / "game.jsonl", game)
    (tmp_path / "server.py").write_text(SERVER)
    return {
        "capture": tmp_path / "game.jsonl",
        "to": "127.0.0.1:{port}",
        "target": f"{sys.executable} -S {tmp_path / 'server.py'} {{port}}",
        "out": tmp_path / "findings",
        "seed": 1,
    }


def test_a_campaign_with_no_grammar_finds_a_bug_and_can_be_cancelled(campaign, capfd):
    async def run():
        token = trio.lowlevel.current_trio_token()
        with trio.CancelScope() as scope:

            def progress(so_far):
                if so_far.findings:
                    token.run_sync_soon(scope.cancel)

            await async_fuzz(**campaign, time=100, progress=progress)
        return scope.cancelled_caught

    assert trio.run(run)
    assert "ZeroDivisionError" in next(campaign["out"].glob("*/finding.json")).read_text()
    assert "Warning" not in capfd.readouterr().err


def test_a_mistake_is_raised_as_itself(campaign, peers):
    campaign |= {"target": None, "to": peers.dead_port()}
    with pytest.raises(UsageError, match="refused"):
        fuzz(**campaign, cases=1)
    with pytest.raises(UsageError, match="--jobs"):
        trio.run(lambda: async_fuzz(**campaign, jobs=0))
