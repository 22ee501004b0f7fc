from functools import partial

import pytest
import trio

from midwire import on
from midwire.api import async_replay, open_capture, replay, write_capture
from midwire.testing import Conversation


@pytest.fixture
def recording(tmp_path):
    talk = Conversation("lines")
    write_capture(
        path := tmp_path / "talk.jsonl",
        [talk.from_client("ask", n=1), talk.from_server("say", n=1)],
    )
    return path


def test_one_replay_serves_another_and_a_check_sees_a_handlers_edit(recording):
    edit = on("say")(lambda message: message.fields.update(n=2))

    async def play():
        async with trio.open_nursery() as nursery:
            serve = partial(async_replay, open_capture(recording), listen=0, plugins=[edit])
            [address] = await nursery.start(serve)
            return await trio.to_thread.run_sync(partial(replay, recording, to=address, check=True))

    report = trio.run(play)
    assert report.failed
    assert [(each.kind, each.name) for each in report.outcome.differences] == [("changed", "say")]


def test_a_handlers_failure_is_raised(recording, peers):
    check = on("ask")(lambda message: pytest.fail("unwanted"))
    with pytest.raises(pytest.fail.Exception, match="unwanted"):
        replay(recording, to=peers.server().port, timeout=0.01, plugins=[check])
