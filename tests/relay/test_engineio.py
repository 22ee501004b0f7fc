"""A session that polls, exchange by exchange; tests/interop has the real libraries."""

import re

import pytest

from midwire import GiveWay, Options, Pipeline, Repeat, load_protocol, on
from midwire.api import start_proxy
from midwire.relay.engineio.sequencer import MOST_BYTES, Sequencer
from tests.support.command import PATIENCE

HANDSHAKE = b"GET /socket.io/?EIO=4&transport=polling HTTP/1.1\r\nHost: shop\r\n\r\n"
POLL = HANDSHAKE.replace(b"polling", b"polling&sid=abcdefgh")
OPEN = b'0{"sid":"abcdefgh"}'
UPLOAD = b'451-["upload",{"_placeholder":true,"num":0}]'


def with_body(head, body):
    return b"%bContent-Length: %d\r\n\r\n%b" % (head[:-2], len(body), body)


def answer(body):
    return with_body(b"HTTP/1.1 200 OK\r\nAccess-Control-Allow-Origin: *\r\n\r\n", body)


def post(body):
    return with_body(POLL.replace(b"GET", b"POST"), body)


def take(peer):
    """The head and the body that come next."""
    head = peer.read_until(b"\r\n\r\n")
    length = re.search(rb"Content-Length: (\d+)", head)
    return head, peer.read(int(length[1])) if length else b""


class Polling:
    """A session whose first poll is with the server."""

    def __init__(self, proxy, peers, server):
        self.proxy, self._peers, self._server = proxy, peers, server
        self.client, self.upstream = self.ask(HANDSHAKE)
        take(self.upstream)
        self.upstream.send(answer(OPEN))
        assert take(self.client)[1] == OPEN
        self.client.send(POLL)
        take(self.upstream)

    def ask(self, request):
        client = self._peers.connect(self.proxy.port)
        client.send(request)
        return client, self._server.accept()


@pytest.fixture
def session(peers, tmp_path):
    server = peers.server()
    options = Options(record=tmp_path / "shop.jsonl")
    with start_proxy("socketio", server.port, options=options) as proxy:
        yield Polling(proxy, peers, server)


def test_a_poll_is_answered_early_and_the_server_never_has_two(session, cli, tmp_path):
    session.proxy.send_to_client("news", args=["hi"])
    head, body = take(session.client)
    assert (body, b"Access-Control-Allow-Origin: *" in head) == (b'42["news","hi"]', True)
    session.client.close()

    second, spare = session.ask(POLL)
    session.upstream.send(answer(b'42["late"]'))
    assert take(second)[1] == b'42["late"]'
    second.close()
    assert session.upstream.read_all() == spare.read_all() == b""

    third, upstream = session.ask(POLL)
    take(upstream)
    upstream.send(answer(b"2"))
    assert take(third)[1] == b"2"
    session.proxy.close()
    shown = cli("show", tmp_path / "shop.jsonl").stdout
    assert re.findall(r"server> (\w+)", shown) == ["engine_open", "news", "late", "engine_ping"]
    assert "abcdefgh" not in shown


def test_an_injection_is_posted_in_place_of_a_poll(session):
    session.proxy.send_to_server("buy", args=[1])
    assert take(session.client)[1] == b"6"
    _, injected = session.ask(POLL)
    head, body = take(injected)
    assert (head.split()[:2], body) == (post(b"").split()[:2], b'42["buy",1]')

    client, upstream = session.ask(post(b'42["buy",2]'))
    injected.send(answer(b"ok"))
    assert take(upstream)[1] == b'42["buy",2]'
    upstream.send(answer(b"ok"))
    assert take(client)[1] == b"ok"


def test_what_no_poll_comes_for_is_undelivered(session):
    session.proxy.send_to_client("first")
    session.proxy.send_to_client("second")
    session.proxy.close()
    fates = [each.undelivered for each in session.proxy.messages() if each.injected]
    assert fates == ["", "midwire stopped"]


def test_a_packet_that_nothing_overtakes_leaves_in_time(session):
    session.proxy.add_rule(match="upload", reorder="50ms")
    session.upstream.send(answer(UPLOAD + b"\x1ebAQ=="))
    body = take(session.client)[1]
    if body == b"6":  # it was not due yet
        session.client.send(POLL)
        body = take(session.client)[1]
    assert body == UPLOAD + b"\x1ebAQ=="


def test_a_plugin_may_inject_on_a_connection_that_has_closed(session):
    @on("buy")
    def thank(message):
        opening.connection.send_to_client("thanks")

    opening = session.proxy.wait_for("engine_open", timeout=PATIENCE)
    session.proxy.add_plugin(thank)
    session.upstream.send(answer(b"2"))
    take(session.client)
    session.client.close(), session.upstream.close()
    take(session.ask(post(b'42["buy"]'))[1])
    assert take(session.ask(POLL)[0])[1] == b'42["thanks"]'


class Packets:
    def __init__(self):
        self.sequencer = Sequencer()
        self._connection = Pipeline(load_protocol("socketio")).new_connection()

    def read(self, data, *hooks):
        packet = self._connection.read("client", "text", data, 0)
        packet.send_hooks = hooks
        return packet

    def put(self, data, *hooks):
        """All that is ready then."""
        self.sequencer.put(self.read(data, *hooks))
        return [packet.data for packet in self.sequencer.ready]


def test_an_attachment_says_why_it_was_not_reordered():
    packets = Packets()
    packets.put(UPLOAD)
    assert packets.put(b"bAQ==", GiveWay(1)) == [UPLOAD, b"bAQ=="]
    assert packets.sequencer.ready[1].remarks == ("an attachment moves only with its event",)


def test_a_held_event_waits_for_the_end_of_a_group_that_is_passing():
    packets = Packets()
    assert packets.put(b'42["held"]', GiveWay(1)) == []
    packets.put(UPLOAD)
    packets.sequencer.stop_holding()
    packets.sequencer.inject(packets.read(b'42["injected"]'))
    assert packets.put(b"3") == [UPLOAD, b"3"]
    assert packets.put(b"bAQ==")[2:] == [b"bAQ==", b'42["held"]', b'42["injected"]']


def test_a_fault_that_meets_an_event_and_its_attachment_repeats_them_once():
    packets, twice = Packets(), Repeat(1)
    packets.put(UPLOAD, twice)
    assert packets.put(b"bAQ==", twice) == [UPLOAD, b"bAQ=="] * 2


def test_attachments_that_never_come_hold_nothing_up():
    packets = Packets()
    packets.put(UPLOAD)
    packets.sequencer.inject(packets.read(b'42["injected"]'))
    assert packets.put(b'42["next"]') == [UPLOAD, b'42["injected"]', b'42["next"]']


def test_copies_are_bounded():
    ready = Packets().put(b'42["%b"]' % (b"x" * (1 << 20)), Repeat(100_000))
    assert len(ready) == MOST_BYTES >> 20
