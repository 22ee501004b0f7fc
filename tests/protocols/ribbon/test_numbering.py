"""After drops and injections, a peer that stalls on a gap still gets everything once."""

import pytest

from midwire import Address, Pipeline, load_protocol
from midwire.protocols.ribbon import sessions
from tests.support import ribbon as r

PLUGIN = """
from midwire import on

@on("chat")
def meddle(message):
    text, link = message.fields["data"], message.connection
    if text == "drop":
        message.drop()
    elif text == "edit":
        message.fields["data"] = "edited"
    elif text == "stray":
        message.fields["id"] = 999
    elif text == "inject":
        send = link.send_to_server if message.sender == "client" else link.send_to_client
        send("chat", data="injected")
"""
SCRIPT = ["first", "drop", "inject", "drop", "drop", "edit", "last"]
HEARD = ["first", "injected", "inject", "edited", "last"]
RESENT_FORMS = {
    "maps": dict,
    "bins": r.untagged,
    "buffers": lambda message: r.as_buffer(r.extracted(message)),
}


@pytest.fixture
def meddling(start, cli):
    proxy, link = start("--plugin", cli.write("meddle.py", PLUGIN))
    link.carry("client", r.standard({"command": "new"}))
    assert link.carry("server", r.standard(r.hello())) == r.standard(r.hello())
    return proxy, link


def chats(texts, first=1):
    return [r.chat(number, text) for number, text in enumerate(texts, first)]


def heard(packets, strict=None):
    strict = strict or r.Strict()
    for packet in packets:
        strict.take(packet)
    assert not strict.held
    return strict


def test_the_strict_peer_stalls_on_a_gap():
    strict = r.Strict()
    for number in 1, 1, 3:
        strict.take(r.standard(r.chat(number)))
    assert (strict.texts, list(strict.held)) == (["line 1"], [3])


@pytest.mark.parametrize("sender", ["client", "server"])
def test_ids_close_up_in_every_envelope(meddling, sender):
    _, link = meddling
    forms = [r.standard, r.extracted, r.doubled, r.untagged, lambda m: r.buffer(r.doubled(m))]
    strict, first = r.Strict(), 1
    for form in forms * 3:  # far enough for an id to outgrow its byte
        packets = list(map(form, chats(SCRIPT * 2, first)))
        nested = r.batch(packets[7], r.batch(packets[8]), r.batch(*packets[9:]))
        arrived = link.flush(sender, *packets[:7], nested)
        assert arrived[0] == form(r.chat(strict.last_id + 1, "first"))
        heard(arrived, strict)
        first += len(packets)
    assert strict.last_id > 127
    assert strict.texts == [*HEARD, "injected", "first", "inject", "edited", "last"] * 15


@pytest.mark.parametrize("form", RESENT_FORMS)
def test_a_resume_brings_back_what_the_peer_was_meant_to_get(meddling, upstream, form):
    proxy, link = meddling
    wrap, sent = RESENT_FORMS[form], chats([*SCRIPT, "unsent"])
    for sender in "client", "server":
        link.flush(sender, *map(r.standard, sent[:-1]))  # and all of it is lost on the way
    link.close()

    link = upstream.meet(proxy)
    assert link.carry("client", r.standard(r.resume())) == r.standard(r.resume())
    for sender in "client", "server":
        hello = r.hello() if sender == "server" else {"command": "hello"}
        hello["packets"] = list(map(wrap, sent))
        arrived = link.flush(sender, r.standard(hello), r.standard(r.chat(9, "after")))
        assert arrived[0] == r.standard(
            hello | {"packets": list(map(wrap, chats([*HEARD, "unsent"])))}
        )
        assert heard(arrived).texts == [*HEARD, "unsent", "after"]


def test_a_hello_inside_a_hello_is_renumbered_too(meddling):
    _, link = meddling

    def hello(*packets):
        return r.untagged({"command": "hello", "packets": list(packets)})

    dropped, kept = map(r.untagged, chats(["drop", "kept"]))
    [closed_up] = link.flush("client", dropped, kept)
    assert link.carry("client", hello(dropped, hello(dropped, kept))) == hello(hello(closed_up))


def test_a_rule_may_remove_a_message_that_comes_only_in_a_hello(start):
    _, link = start("--drop", "hello.packets[data=drop]")
    hello = r.standard(r.hello(*chats(["first", "drop"])))
    assert heard(link.flush("server", hello, r.standard(r.chat(3, "last")))).texts == [
        "first",
        "last",
    ]


def test_what_comes_only_in_a_hello_meets_the_plugins(meddling):
    _, link = meddling
    hello = r.standard(r.hello(*chats(SCRIPT)))
    assert heard(link.flush("server", hello, r.standard(r.chat(8)))).texts == [*HEARD, "line 8"]


@pytest.mark.parametrize(
    "wrap",
    [*RESENT_FORMS.values(), lambda m: r.batch(r.PING, r.doubled(m)), r.hello],
    ids=[*RESENT_FORMS, "batches", "hellos"],
)
def test_it_meets_async_handlers_in_any_form(start, cli, wrap):
    source = "import trio\n" + PLUGIN.replace(
        "def meddle(message):", "async def meddle(message):\n    await trio.sleep(0)"
    )
    proxy, link = start("--plugin", cli.write("meddle.py", source))
    hello = r.standard(r.hello(*map(wrap, chats(SCRIPT))))
    assert heard(link.flush("server", hello, r.standard(r.chat(8)))).texts == [*HEARD, "line 8"]
    [logged] = [each for each in proxy.stop().messages() if each["name"] == "hello"]
    assert "3 chat dropped by meddle" in str(logged["notes"])


def test_it_meets_faults_which_fall_on_the_hello(start, cli):
    _, link = start("--rules", cli.write("twice.toml", '[[rule]]\nmatch = "chat"\nduplicate = 1'))
    hello = r.standard(r.hello(r.chat(1)))
    assert link.flush("server", hello) == [hello] * 2


def test_it_meets_the_rules_with_no_id_and_in_thousands(start):
    _, link = start("--drop", "chat[data=drop]", "--set", "chat[data=edit].data=edited")
    unnumbered = {"command": "chat", "data": "drop"}
    hello = r.standard(r.hello(unnumbered, *chats(["drop", "edit"] * 4200)))
    assert link.flush("client", hello) == [r.standard(r.hello(*chats(["edited"] * 4200)))]


def test_a_resume_after_megabytes_of_edits_and_thousands_of_drops(start):
    _, link = start("--drop", "chat[data=drop]", "--set", "chat[data~edit].data=" + "x" * 2000)
    sent = chats((["edit"] + ["drop"] * 7) * 600)
    link.flush("client", r.batch(*map(r.standard, sent)))
    hello = r.standard({"command": "hello", "packets": sent})
    assert heard(link.flush("client", hello)).texts == ["x" * 2000] * 600


@pytest.mark.parametrize("form", RESENT_FORMS)
@pytest.mark.parametrize("had", [0, 3, 7])
def test_a_session_that_began_elsewhere_meets_the_rules(meddling, upstream, form, had):
    hello = {"command": "hello", "packets": list(map(RESENT_FORMS[form], chats(SCRIPT, 40)))}
    strict, link = r.Strict(), upstream.meet(meddling[0])
    strict.last_id = 39 + had
    sent = [r.resume("another"), hello, r.chat(47)]
    lacked = [text.replace("edit", "edited") for text in SCRIPT[had:] if text != "drop"]
    arrived = link.flush("client", *map(r.standard, sent))
    assert heard(arrived, strict).texts == [*lacked, "injected", "line 47"]


def test_a_rule_may_remove_a_message_from_before_the_proxy(start):
    _, link = start("--drop", "hello.packets[data=drop]")
    hello = {"command": "hello", "packets": chats(["drop", "kept", "drop"])}
    arrived = link.flush("client", *map(r.standard, [r.resume("another"), hello, r.chat(4)]))
    assert heard(arrived).texts == ["kept", "line 4"]
    assert arrived[-1] == r.standard(r.chat(4))


def test_repeats_stay_repeats_and_a_chosen_id_stands(meddling):
    _, link = meddling
    sent = [r.chat(1, "drop"), r.chat(2), r.chat(2), r.chat(1, "again"), r.chat(2, "drop")]
    arrived = link.flush("client", *map(r.doubled, [*sent, r.chat(3, "stray"), r.chat(4)]))
    assert [r.messages_in(packet)[0]["id"] for packet in arrived] == [1, 1, 999, 3]


@pytest.mark.parametrize("form", [r.standard, r.extracted, r.doubled])
def test_an_id_that_is_set_to_the_value_that_it_has_stands(start, form):
    _, link = start("--drop", "chat[data=drop]", "--set", "chat[data=pin].id=3")
    arrived = link.flush("client", *map(form, chats(["drop", "pin", "pin", "pin", "free"])))
    assert [r.messages_in(packet)[0]["id"] for packet in arrived] == [3, 3, 3, 4]


def test_a_batch_suffers_a_fault_once_however_many_of_its_messages_match(start, cli):
    _, link = start("--rules", cli.write("twice.toml", '[[rule]]\nmatch = "chat"\nduplicate = 1'))
    batch = r.batch(*map(r.standard, chats("abc")))
    assert link.flush("client", batch) == [batch] * 2


def test_a_long_ping_counts_as_its_receiver_does(meddling):
    _, link = meddling
    link.flush("server", *map(r.standard, chats(SCRIPT)))
    told = [link.carry("client", r.PING + received.to_bytes(4)) for received in range(6)]
    assert told == [r.PING + number.to_bytes(4) for number in (0, 2, 2, 5, 6, 7)]
    assert link.carry("server", r.PONG + b"\0\0\0\5") == r.PONG + b"\0\0\0\5"


def test_sessions_count_apart_and_an_unread_body_keeps_its_place(meddling, upstream):
    proxy, link = meddling
    body = b"\xd4\x72\x40\x91\xa7command\xa4chat"
    arrived = link.flush("client", r.standard(r.chat(1, "drop")), b"\xae\0\0\0\2" + body)
    assert arrived == [b"\xae\0\0\0\1" + body]
    assert upstream.meet(proxy).carry("client", r.standard(r.chat(2))) == r.standard(r.chat(2))


def test_closed_sessions_are_forgotten_and_open_ones_are_not():
    pipeline = Pipeline(load_protocol("ribbon"))
    pipeline.connections[0] = pipeline.new_connection(id=0)
    known = sessions.Sessions(pipeline)
    for number in range(3 * sessions.CLOSED_SESSIONS):
        known.name(session := sessions.Session(number), str(number))
        for port in range(1 + 2 * sessions.ENDPOINTS_A_SESSION * (number == 0)):
            known.path_for(session, Address("localhost", port, "ws"))
    assert "0" in known.by_socket_id and "1" not in known.by_socket_id
    assert len(known.by_socket_id) <= sessions.CLOSED_SESSIONS + 1
    assert len(known.by_path) <= sessions.CLOSED_SESSIONS + sessions.ENDPOINTS_A_SESSION


def test_injections_do_not_overtake_a_large_batch(cli, upstream):
    source = """
import trio
from midwire import Plugin, on

talking = set()

@on("chat")
def note(message):
    talking.add(message.connection)

class Chatter(Plugin):
    async def run(self):
        while True:
            await trio.sleep(0.005)
            for connection in talking:
                connection.send_to_server("chat", data="between")

chatter = Chatter()
"""
    proxy = cli.proxy("ribbon", upstream.port, "--plugin", cli.write("chatter.py", source))
    link, server, texts = upstream.meet(proxy), r.Strict(), [f"said {n}" for n in range(1, 5001)]
    link.client.send(r.batch(*(r.standard(r.chat(n, text)) for n, text in enumerate(texts, 1))))
    while texts[-1] not in server.texts[-3:]:
        server.take(link.carry("client"))
        assert not server.held
    assert [text for text in server.texts if text != "between"] == texts
