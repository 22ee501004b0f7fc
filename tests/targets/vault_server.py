"""The server of docs/examples/vault.py, written without midwire. It dies of a negative PUT."""

import contextlib
import itertools
import socket
import sys
import zlib


class Writer:
    """Puts lines on the wire as either side does."""

    compressor = keys = None

    def line(self, text):
        data = text + b"\n"
        if self.compressor:
            data = self.compressor.compress(data) + self.compressor.flush(zlib.Z_SYNC_FLUSH)
        if self.keys:
            data = bytes(byte ^ next(self.keys) % 256 for byte in data)
        if text in (b"HELLO", b"WELCOME"):
            self.compressor = zlib.compressobj()
        elif text.startswith(b"KEY"):
            self.keys = itertools.count(int(text.split()[1]))
        return data


def lines_of(read):
    """Each line, from `read(1)`."""
    decompressor = keys = None
    text = wire = b""
    while byte := read(1):
        if keys:
            byte = bytes([byte[0] ^ next(keys) % 256])
        wire = wire[-3:] + byte
        text += decompressor.decompress(byte) if decompressor else byte
        if text.endswith(b"\n") and (not decompressor or wire == b"\0\0\xff\xff"):
            *lines, text = text.split(b"\n")
            for line in lines:
                if line in (b"HELLO", b"WELCOME"):
                    decompressor = zlib.decompressobj()
                elif line.startswith(b"KEY"):
                    keys = itertools.count(int(line.split()[1]))
                yield line


def serve(client):
    writer, total = Writer(), 0
    for line in lines_of(client.makefile("rb").read):
        if line == b"HELLO":
            client.sendall(writer.line(b"WELCOME"))
        elif line.startswith(b"KEY "):
            client.sendall(writer.line(b"KEYED 77"))
        elif line.startswith(b"PUT ") and writer.keys:
            assert int(line[4:]) >= 0
            total += int(line[4:])
            client.sendall(writer.line(b"TOTAL %d" % total))


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    print("port", listener.getsockname()[1], flush=True)
    while True:
        with listener.accept()[0] as client, contextlib.suppress(OSError, ValueError, zlib.error):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            serve(client)
