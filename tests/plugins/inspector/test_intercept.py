import pytest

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
