"""A correct peer that adds numbers, for timing campaigns: adder.py PORT WAY [CERTIFICATE]

WAY is tcp, tls, udp or ws for a server, or client. Each message is one line of JSON.
"""

import contextlib
import socket
import sys

ADDRESS, WAY = ("127.0.0.1", int(sys.argv[1])), sys.argv[2]
ADD, ROUNDS = b'{"type":"add","n":5}\n', 4


def answer(line):
    return b'{"type":"ok","gold":5}\n' if line.startswith(b'{"type":"add"') else b'{"type":"no"}\n'


def serve_streams(secure=lambda client: client):
    listener = socket.create_server(ADDRESS)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        with contextlib.suppress(OSError), secure(listener.accept()[0]) as client:
            for line in client.makefile("rb"):
                client.sendall(answer(line))


def serve_tls():
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[3])
    serve_streams(lambda client: context.wrap_socket(client, server_side=True))


def serve_datagrams():
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(ADDRESS)
    while True:
        line, client = server.recvfrom(1 << 16)
        server.sendto(answer(line), client)


def serve_websockets():
    from websockets.exceptions import ConnectionClosed
    from websockets.sync.server import serve

    def attend(client):
        with contextlib.suppress(ConnectionClosed):
            for line in client:
                client.send(answer(line))

    serve(attend, *ADDRESS).serve_forever()


def be_client():
    with contextlib.suppress(OSError), socket.create_connection(ADDRESS) as server:
        answers = server.makefile("rb")
        for _ in range(ROUNDS):
            server.sendall(ADD)
            answers.readline()


WAYS = {
    "tcp": serve_streams,
    "tls": serve_tls,
    "udp": serve_datagrams,
    "ws": serve_websockets,
    "client": be_client,
}
WAYS[WAY]()
