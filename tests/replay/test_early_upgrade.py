from websockets.frames import Opcode

from tests.support.websocket import ACCEPTED, REQUEST, accepted, frame

GET, OK = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", b"HTTP/1.1 204 No Content\r\n\r\n"
HELLO = frame(Opcode.TEXT, b'{"type":"hello"}')


def test_an_upgrade_may_be_answered_sooner_than_it_was_recorded(cli, peers):
    server = peers.server()
    proxy = cli.proxy("websocket", server.port, "--record", "c.jsonl")
    page, game = peers.connect(proxy.port), peers.connect(proxy.port)
    page.send(GET)
    (page_end := server.accept()).read_until(b"\r\n\r\n")
    game.send(REQUEST)
    (game_end := server.accept()).read_until(b"\r\n\r\n")
    for _ in range(2):  # the replay waits for the first answer while the upgrade's is still ahead
        page_end.send(OK)
        page.expect(OK)
        page.send(GET)
        page_end.read_until(b"\r\n\r\n")
    game_end.send(ACCEPTED + HELLO)
    game.read_until(HELLO)
    proxy.stop()

    replay = cli.start("replay", "c.jsonl", "--to", f"127.0.0.1:{server.port}", "--check")
    ends = [server.accept(), server.accept()]
    heads = [end.read_until(b"\r\n\r\n") for end in ends]
    ends[1].send(accepted(heads[1]) + HELLO)
    replay.stdout.wait_for("hello")
    for _ in range(2):
        ends[0].send(OK)
        ends[0].read_until(b"\r\n\r\n")
    assert replay.wait() == 0, replay.stderr.text
