import shlex
import sys

import trio

from midwire import Pipeline, load_protocol
from midwire.replay import Pace, open_harness

# It answers each line with as many bytes as the line says, and never reads on after a 0.
SERVER = """
import socket, sys
listener, ignored = socket.create_server(("127.0.0.1", int(sys.argv[1]))), []
while True:
    client = listener.accept()[0]
    for size in map(int, client.makefile("rb")):
        if not size:
            ignored.append(client)
            break
        client.sendall(b"x" * size + b"\\n")
    else:
        client.close()
"""


def play(talk, timeout=30):
    pipeline, heard = Pipeline(load_protocol("lines")), []
    connection = pipeline.new_connection()
    items = [connection.read(sender, "binary", data, 0) for sender, data in talk]
    pace = Pace(speed=None, timeout=timeout, spacing=0, linger=timeout)
    command = shlex.join([sys.executable, "-S", "-c", SERVER, "PORT"]).replace("PORT", "{port}")

    async def main():
        async with open_harness(pipeline, to="127.0.0.1:{port}", command=command) as harness:
            return await harness.play(items, pace, watch=heard.extend, bare=True)

    return trio.run(main).missing, [len(each.data) - 1 for each in heard]


def test_answers_count_by_name_and_are_read_to_the_end():
    talk = [("client", b"1\n"), ("server", b"other\n"), *[("client", b"900000\n")] * 9]
    assert play(talk) == (0, [1, *[900_000] * 9])


def test_an_answer_of_another_name_is_missing():
    assert play([("client", b"1\n"), ("server", b'{"type":"hi"}\n')], timeout=0.05)[0] == 1


def test_a_server_that_stops_reading_is_left():
    flood = [("client", b" " * 900_000 + b"1\n")] * 40
    talk = [("client", b"0\n"), *flood, ("server", b"x\n"), *flood]
    assert play(talk, timeout=0.05) == (1, [])
