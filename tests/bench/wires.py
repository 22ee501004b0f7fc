"""How the benchmark's own peers frame messages.

They share the core with the proxy, so they do as little as they can: frames are built once,
ahead of time, and cut with no checks.
"""

import base64
import os
import re
from dataclasses import dataclass

from websockets.frames import Frame, Opcode, apply_mask
from websockets.utils import accept_key


@dataclass(frozen=True)
class Delimited:
    end: bytes
    schemes = ("tcp", "tls")

    def open(self, sock):
        pass

    def accept(self, sock):
        return True

    def close(self, sock):
        sock.close()

    def frame(self, payload, from_client):
        return payload + self.end

    def cut(self, data):
        """Return the whole messages in `data`, and the rest."""
        payloads = data.split(self.end)
        return payloads, payloads.pop()


@dataclass(frozen=True)
class WebSocket:
    opcode: Opcode = Opcode.BINARY
    schemes = ("ws", "wss")

    def open(self, sock):
        sock.sendall(
            b"GET /play HTTP/1.1\r\nHost: 127.0.0.1:%d\r\nUpgrade: websocket\r\n"
            b"Connection: Upgrade\r\nSec-WebSocket-Key: %s\r\nSec-WebSocket-Version: 13\r\n\r\n"
            % (sock.getpeername()[1], base64.b64encode(os.urandom(16)))
        )
        head = _read_head(sock)
        if not head.startswith(b"HTTP/1.1 101"):
            raise ConnectionError(f"the WebSocket handshake was answered with {head!r}")

    def accept(self, sock):
        key = re.search(rb"(?i)sec-websocket-key: *(\S+)", _read_head(sock))
        if key:
            sock.sendall(
                b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                b"Sec-WebSocket-Accept: %s\r\n\r\n" % accept_key(key[1].decode()).encode()
            )
        return bool(key)

    def close(self, sock):
        sock.sendall(Frame(Opcode.CLOSE, b"\x03\xe8").serialize(mask=True))
        sock.close()

    def frame(self, payload, from_client):
        return Frame(self.opcode, payload).serialize(mask=from_client)

    def cut(self, data):
        """Return the whole messages in `data`, and the rest. A close frame is skipped."""
        payloads, fragments, done, at, size = [], b"", 0, 0, len(data)
        while at + 2 <= size:
            first, second = data[at], data[at + 1]
            start, length = at + 2, second & 0x7F
            if length >= 126:
                start += 2 if length == 126 else 8
                length = int.from_bytes(data[at + 2 : start])
            if second & 0x80:
                start += 4
            at = start + length
            if at > size:
                break
            body = data[start:at]
            fragments += apply_mask(body, data[start - 4 : start]) if second & 0x80 else body
            if first & 0x80:
                if first != 0x88:
                    payloads.append(fragments)
                fragments, done = b"", at
        return payloads, data[done:]


def _read_head(sock):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (data := sock.recv(4096)):
        head += data
    return head
