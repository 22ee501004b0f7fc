"""Each planted bug can be reached, and the correct builds have none."""

import socket

import pytest
import trio

from midwire import Pipeline, load_protocol
from midwire.replay.harness import open_harness
from tests.targets import deep


async def outputs_after(command, conversations):
    outputs = []
    pipeline = Pipeline(load_protocol("lines"))
    async with open_harness(pipeline, to="127.0.0.1:{port}", command=command) as harness:
        for lines in conversations:
            await harness.start()
            with socket.create_connection(("127.0.0.1", harness.connector.to.port)) as client:
                client.sendall("".join(f"{line}\n" for line in lines).encode())
                client.shutdown(socket.SHUT_WR)
                await trio.to_thread.run_sync(client.makefile("rb").read)
            outputs.append(harness.output())
            if outputs[-1]:
                await harness.restart()
    return outputs


@pytest.mark.parametrize("correct", [False, True])
@pytest.mark.parametrize("name", ["store", "hotel"])
def test_each_way_leads_to_its_own_bug(name, correct, tmp_path):
    if name == "store":
        command, bugs = deep.store_target(tmp_path, correct=correct), deep.STORE_BUGS
    else:
        command, bugs = deep.hotel_target(correct=correct), deep.HOTEL_BUGS
    outputs = trio.run(outputs_after, command, bugs.values())
    assert [deep.bug_in(output) for output in outputs] == ([None] * 12 if correct else list(bugs))
