import types

import pytest
import trio

from midwire import EncodeError, Options, UsageError, on
from midwire.testing import Conversation


@on("pline", sender="client")
async def ping(message):
    if message.fields["text"] == "!ping":
        message.drop()
        await trio.sleep(3600)
        state = message.connection.state
        state["pings"] = state.get("pings", 0) + 1
        await message.connection.send_to_client("pline", player=0, text=f"pong {state['pings']}")


def test_an_async_handler_sleeps_injects_and_keeps_state():
    talk = Conversation("tetrinet", ping)
    assert talk.from_client("pline", player=1, text="!ping").dropped
    talk.from_client(b"pline 1 !ping\xff")
    talk.from_client(b"pline 1 hello\xff")
    assert [each.fields["text"] for each in talk.to_client] == ["pong 1", "pong 2"]
    assert [each.data for each in talk.to_server] == [b"pline 1 hello\xff"]


def test_modules_and_rules_files_work_too(tmp_path):
    module = types.ModuleType("mine")
    module.ping = ping
    (rules := tmp_path / "rules.toml").write_text('[[rule]]\nmatch = "server:*"\nstall = true')
    with Conversation("tetrinet", module, options=Options(rules=rules)) as talk:
        assert talk.from_client(b"pline 1 !ping\xff").by == "mine:ping"
        assert talk.from_server(b"endgame\xff").remarks == ("stall",)


def test_failures_and_edits_that_do_not_build_are_raised():
    talk = Conversation(
        "tetrinet",
        on("endgame")(lambda message: pytest.fail("no")),
        on("pline")(lambda message: message.fields.update(player="x")),
    )
    with pytest.raises(pytest.fail.Exception):
        talk.from_server("endgame")
    with pytest.raises(EncodeError, match="player"):
        talk.from_server(b"pline 1 a\xff")


def test_a_handler_can_end_the_connection():
    talk = Conversation("lines", on()(lambda message: message.connection.close("bye")))
    talk.from_client(b"a\n")
    with pytest.raises(UsageError, match="ended: bye"):
        talk.from_client(b"b\n")
