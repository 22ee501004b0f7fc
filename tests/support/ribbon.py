"""Ribbon peers for tests. They stand on the `msgpack` library, and share no code with midwire's."""

import contextlib
import queue
import socket
import threading
from urllib.parse import urlsplit

import msgpack
from websockets.sync.client import connect
from websockets.sync.server import serve

from .command import PATIENCE

AUTH_TOKEN, RESUME_TOKEN, SOCKET_ID = "made-up-account-key", "made-up-return-key", "made-up-socket"
PING, PONG = b"\xb0\x0b", b"\xb0\x0c"


def standard(message):
    return b"\x45" + msgpack.packb(message)


def extracted(message):
    """With the id in the header alone."""
    rest = {key: value for key, value in message.items() if key != "id"}
    return b"\xae" + message["id"].to_bytes(4) + msgpack.packb(rest)


def doubled(message):
    """With the id in the header and in the map."""
    return b"\xae" + message["id"].to_bytes(4) + msgpack.packb(message)


untagged = msgpack.packb


def batch(*packets):
    return (
        b"\x58" + b"".join(len(each).to_bytes(4) for each in packets) + bytes(4) + b"".join(packets)
    )


def as_buffer(packet):
    return {"type": "Buffer", "data": list(packet)}


def buffer(packet):
    return standard(as_buffer(packet))


def messages_in(packet):
    """The messages of a packet, or of an entry in `hello.packets`."""
    if isinstance(packet, dict):
        return messages_in(bytes(packet["data"])) if packet.get("type") == "Buffer" else [packet]
    tag = packet[0]
    if tag == 0xB0:
        last = {"last_id": int.from_bytes(packet[2:])} if packet[2:] else {}
        return [{"command": "ping" if packet[:2] == PING else "pong", **last}]
    if tag == 0xAE:
        return [msgpack.unpackb(packet[5:]) | {"id": int.from_bytes(packet[1:5])}]
    if tag != 0x58:
        return messages_in(msgpack.unpackb(packet[tag == 0x45 :]))
    lengths, rest, found = [], packet[1:], []
    while length := int.from_bytes(rest[:4]):
        lengths, rest = [*lengths, length], rest[4:]
    rest = rest[4:]
    for length in lengths:
        found, rest = found + messages_in(rest[:length]), rest[length:]
    assert not rest
    return found


def chat(number, text=None):
    return {"id": number, "command": "chat", "data": text or f"line {number}"}


def replay(number, *frames, listen_id="4001"):
    data = {"listenID": listen_id, "frames": list(frames), "provisioned": 30}
    return {"id": number, "command": "replay", "data": data}


def key(frame, name, type="keydown", subframe=0):
    return {"frame": frame, "type": type, "data": {"key": name, "subframe": subframe}}


def attack(frame, lines):
    event = {"type": "attack", "lines": lines, "column": 3, "sender": "bob", "sent_frame": frame}
    return {"id": 0, "frame": frame, "type": "ige", "data": event}


def interaction(frame, lines, type="interaction"):
    garbage = {"type": "garbage", "amt": lines, "x": 4, "y": 38, "column": 3}
    event = {"type": type, "data": garbage, "sender": "bob", "sent_frame": frame, "cid": 1}
    return {"id": 0, "frame": frame, "type": "ige", "data": event}


def targets(frame, *players):
    return {"id": "diyusi", "frame": frame, "type": "targets", "data": list(players)}


def framed(event):
    """An `ige` or `targets` event as a frame of a `replay`."""
    return {"frame": event["frame"], "type": event["type"], "data": event}


def authorize(number=1):
    return {"id": number, "command": "authorize", "data": {"token": AUTH_TOKEN}}


def hello(*packets, socket_id=SOCKET_ID):
    return {"command": "hello", "id": socket_id, "resume": RESUME_TOKEN, "packets": list(packets)}


def resume(socket_id=SOCKET_ID):
    return {"command": "resume", "socketid": socket_id, "resumetoken": RESUME_TOKEN}


def migrate(number, endpoint):
    data = {"endpoint": endpoint, "name": "other", "flag": "XX"}
    return {"id": number, "command": "migrate", "data": data}


class Strict:
    """Receives as the official client does: it stalls on a gap, and discards a repeated id."""

    def __init__(self):
        self.handled, self.held, self.last_id = [], {}, 0

    def take(self, packet):
        for message in messages_in(packet):
            if message["command"] == "hello":
                for entry in message["packets"]:
                    self.take(entry)
            elif "id" in message and message["id"] > self.last_id:
                self.held.setdefault(message["id"], message)
            while self.last_id + 1 in self.held:
                self.last_id += 1
                self.handled.append(self.held.pop(self.last_id))

    @property
    def texts(self):
        return [message["data"] for message in self.handled if message["command"] == "chat"]


class Link:
    """Both ends of one connection through a proxy."""

    def __init__(self, client, server):
        self.ends = {"client": client, "server": server}
        self.client, self.server = client, server

    def carry(self, sender, *packets):
        """Send packets, and return the first that comes out at the other end."""
        for packet in packets:
            self.ends[sender].send(packet)
        return self.ends["server" if sender == "client" else "client"].recv(PATIENCE)

    def flush(self, sender, *packets):
        """Send packets, and return all that comes out for them."""
        marker = standard({"command": "flush"})
        arrived = [self.carry(sender, *packets, marker)]
        while arrived[-1] != marker:
            arrived.append(self.carry(sender))
        return arrived[:-1]

    def close(self):
        self.client.close()


class Upstream(contextlib.ExitStack):
    """A WebSocket server that the test drives by hand, in a private `network` if one is given."""

    def __init__(self, network=socket):
        super().__init__()
        self._network = network

    def __enter__(self):
        super().__enter__()
        self._accepted, over = queue.Queue(), threading.Event()

        def hold(connection):
            self._accepted.put(connection)
            over.wait()

        sock = self._network.socket()
        sock.bind(("127.0.0.1", 0))
        sock.listen()
        self.port = sock.getsockname()[1]
        server = self.enter_context(serve(hold, sock=sock, ping_interval=None, max_size=None))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(over.set)
        return self

    def meet(self, proxy, path="/ribbon"):
        return self.meet_at(f"ws://127.0.0.1:{proxy.port}{path}")

    def meet_at(self, url):
        sock = self.enter_context(self._network.socket())
        sock.connect(("127.0.0.1", urlsplit(url).port))
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client = connect(url, sock=sock, ping_interval=None, max_size=None, close_timeout=1)
        return Link(self.enter_context(client), self.accept())

    def accept(self):
        return self._accepted.get(timeout=PATIENCE)
