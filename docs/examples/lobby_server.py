"""python lobby_server.py PORT: a lobby that opens a new port for each match."""

import asyncio
import contextlib
import sys


async def match(reader, writer):
    lives = 3
    writer.write(b"READY %d\n" % lives)
    with contextlib.closing(writer), contextlib.suppress(ValueError, ConnectionError):
        async for line in reader:
            lives = max(0, lives - int(line.removeprefix(b"HIT ")))
            writer.write(b"LEFT %d\n" % lives)


async def lobby(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(ValueError, ConnectionError):
        if (await reader.readline()).startswith(b"JOIN "):
            server = await asyncio.start_server(match, "127.0.0.1", 0)
            asyncio.get_running_loop().call_later(30, server.close)
            writer.write(b"MATCH %d\n" % server.sockets[0].getsockname()[1])


async def main():
    server = await asyncio.start_server(lobby, "127.0.0.1", int(sys.argv[1]))
    print("the lobby is on port", server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
