import msgpack
from websockets.frames import Opcode
from websockets.sync.client import connect

from midwire.api import start_proxy
from tests.support.websocket import ACCEPTED, REQUEST, frame, read_frame, serving


def echo(socket):
    for message in socket:
        socket.send(message)


def test_edits_keep_the_frame_type_and_all_other_bytes(cli):
    wide = b"\x83\xa4type\xa5quote\xa2id\xce\x00\x00\x00\x01\xa5price"
    cases = [
        ('{"id": 1e3, "price": 995}', '{"id": 1e3, "price": 10}'),
        (b'{"price":995}', b'{"price":10}'),
        (wide + b"\x63", wide + b"\x0a"),
        *[(same, same) for same in ("price", "", b"", b"\x81\x00")],
    ]
    with serving(echo) as port:
        edit = "--set", "client:*.price=10"
        proxy = cli.proxy("websocket", f"ws://127.0.0.1:{port}", *edit, "--format", "json")
        with connect(f"ws://127.0.0.1:{proxy.port}", proxy=None) as client:
            for sent, received in cases:
                client.send(sent)
                assert client.recv() == received
    seen = [(each["name"], each["fields"]) for each in proxy.stop().messages()[4::2]]
    assert seen == [
        ("quote", {"type": "quote", "id": 1, "price": 10}),
        ("text", {"text": "price"}),
        ("text", {"text": ""}),
        ("binary", {"data": {"$bin": ""}}),
        ("binary", {"data": {"$bin": "8100"}}),
    ]


def test_injection_follows_the_peers_and_can_be_empty():
    with (
        serving(echo) as port,
        start_proxy("websocket", f"ws://127.0.0.1:{port}") as proxy,
        connect(f"ws://127.0.0.1:{proxy.port}", proxy=None) as client,
    ):
        proxy.send_to_client("hello", n=1)
        assert client.recv() == '{"type":"hello","n":1}'
        proxy.send_to_client("text", text="")
        proxy.send_to_client("binary", data=b"")
        assert [client.recv(), client.recv()] == ["", b""]
        client.send(msgpack.packb({"cmd": "move"}))
        client.recv()
        proxy.send_to_client("stop", n=1)
        assert msgpack.unpackb(client.recv()) == {"cmd": "stop", "n": 1}


def test_text_that_is_not_utf8_is_forwarded_and_flagged(peers):
    server = peers.server()
    with start_proxy("websocket", server.port) as proxy:
        client = peers.connect(proxy.port)
        client.send(REQUEST)
        upstream = server.accept()
        upstream.read_until(b"\r\n\r\n")
        upstream.send(ACCEPTED + frame(Opcode.TEXT, b'{"a":"\xff\xd8"}'))
        client.read_until(b"\r\n\r\n")
        assert read_frame(client).data == b'{"a":"\xff\xd8"}'
        assert str(proxy.wait_for().error) == "text at byte 6: a text message must be UTF-8"
