import pytest

from midwire import shapes
from midwire_plugins.inspector.spelling import read, spell
from tests.support.inspector import Refusal
from tests.support.tetrinet import chat, newgame


def test_later_messages_wait_in_order_while_all_else_goes_on(inspect):
    run = inspect("tetrinet")
    talk = run.talk()
    talk.intercept(text="newgame, pline[text=stop]")
    run.server.send(chat("before") + newgame() + chat("after") + chat("stop") + chat("last"))
    run.client.expect(chat("before"))
    assert talk.next_held()["name"] == "newgame"

    other_client, other_server = run.meet()
    other_server.send(chat("elsewhere"))
    other_client.expect(chat("elsewhere"))
    run.client.send(chat("upstream"))
    run.server.expect(chat("upstream"))

    with pytest.raises(Refusal, match="1 or more"):
        talk.set_field(path="starting_level", text="0")
    talk.set_field(path="starting_level", text="0", force=True)
    talk.set_field(path="block_frequencies", text="line:50,square:50")
    talk.forward()
    run.client.expect(newgame(0, blocks="1" * 50 + "2" * 50) + chat("after"))
    talk.next_held()
    talk.drop()
    run.client.expect(chat("last"))
    with pytest.raises(Refusal, match="no longer held"):
        talk.forward()


@pytest.mark.parametrize("how", ["switched off", "closed", "frozen"])
def test_what_is_held_is_released_unedited(inspect, how):
    run = inspect("tetrinet")
    talk = run.talk()
    talk.intercept(text="*")
    run.server.send(newgame() + chat("next"))
    talk.next_held()
    talk.set_field(path="starting_level", text="7")
    if how == "switched off":
        talk.intercept(text="")
    elif how == "closed":
        talk.socket.close()
    run.client.expect(newgame() + chat("next"))
    assert "error" not in run.proxy.stop().stderr.text


@pytest.mark.parametrize(
    ("value", "text"),
    [(b'{"c": 1} ', '{"c": 1} '), (b"12", "12"), (b'"a"', "hex:226122"), (b"hex:", "hex:6865783a")],
)
def test_bytes_are_edited_as_text_where_that_reads_back(value, text):
    assert spell(value) == text
    assert read(text, shapes.Shape(), value) == read(text, shapes.Bytes(), value) == value
