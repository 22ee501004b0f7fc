import pytest
from websockets.frames import Opcode

from tests.support.websocket import REQUEST, accepted, frame, read_frame

OPEN = frame(Opcode.TEXT, b'0{"sid":"s","upgrades":[],"pingInterval":20,"pingTimeout":9000}')
PING = frame(Opcode.TEXT, b"2")
LAST_WORDS = b'42["buy"]', b"41"
BYE = frame(Opcode.TEXT, b'42["bye"]')


def accept(upstream):
    upstream.send(accepted(upstream.read_until(b"\r\n\r\n")) + OPEN)


def start_recording(cli, peers):
    server = peers.server()
    proxy = cli.proxy("socketio", server.port, "--record", "c.jsonl")
    client = peers.connect(proxy.port)
    client.send(REQUEST.replace(b"/room?id=1", b"/socket.io/?EIO=4&transport=websocket"))
    accept(upstream := server.accept())
    client.read_until(OPEN)
    return server, proxy, client, upstream


@pytest.mark.parametrize("says_goodbye", [False, True])
def test_a_ping_after_the_clients_end_gets_no_pong_and_is_no_difference(cli, peers, says_goodbye):
    def wait_for_the_end(upstream):
        if says_goodbye:
            assert read_frame(upstream).opcode is Opcode.CLOSE
        else:
            assert upstream.read_all() == b""

    server, proxy, client, upstream = start_recording(cli, peers)
    if says_goodbye:
        client.send(frame(Opcode.CLOSE, b"", mask=True))
    else:
        client.half_close()
    wait_for_the_end(upstream)
    upstream.send(BYE)
    client.expect(BYE)
    proxy.stop()

    replay = cli.start("replay", "c.jsonl", "--to", f"127.0.0.1:{server.port}", "--check")
    accept(upstream := server.accept())
    wait_for_the_end(upstream)
    upstream.send(PING)
    replay.stdout.wait_for("engine_ping")
    upstream.send(BYE)
    assert upstream.read_all() == b""
    upstream.close()
    assert replay.wait() == 0, replay.stderr.text


def test_with_no_spacing_each_packet_is_read_before_the_next_is_sent(cli, peers):
    server, proxy, client, upstream = start_recording(cli, peers)
    client.send(b"".join(frame(Opcode.TEXT, each, mask=True) for each in LAST_WORDS))
    assert tuple(read_frame(upstream).data for _ in LAST_WORDS) == LAST_WORDS
    proxy.stop()

    cli.start("replay", "c.jsonl", "--to", f"127.0.0.1:{server.port}", "--spacing", 0)
    accept(upstream := server.accept())
    assert read_frame(upstream).data == LAST_WORDS[0]
    ping = read_frame(upstream)
    assert ping.opcode is Opcode.PING
    upstream.send(frame(Opcode.PONG, ping.data))
    assert read_frame(upstream).data == LAST_WORDS[1]
