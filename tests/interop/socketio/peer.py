"""The shop of peer.js on python-socketio. It takes the same arguments."""

import asyncio
import json
import os
import queue
import sys

import socketio
import tornado.httpserver
import tornado.netutil
import tornado.web


async def serve(port, ping_ms=25_000):
    server = socketio.AsyncServer(async_mode="tornado", ping_interval=int(ping_ms) / 1000)

    @server.event
    async def connect(sid, environ, auth):
        await server.emit("welcome", {"you": sid, "coins": 5}, to=sid)

    @server.event
    async def buy(sid, order=None, *rest):
        count = order.get("count") if isinstance(order, dict) else None
        if isinstance(count, int) and count < 0:
            os.abort()  # the planted bug
        return {"bought": count}

    @server.event
    async def upload(sid, *files):
        await server.emit("stored", files, to=sid)

    server.on("whoami", lambda sid, id: id == sid)
    server.on("say", lambda sid, text: text, namespace="/chat")
    app = tornado.web.Application([("/socket.io/", socketio.get_tornado_handler(server))])
    sockets = tornado.netutil.bind_sockets(int(port), "127.0.0.1")
    tornado.httpserver.HTTPServer(app).add_sockets(sockets)
    print("port", sockets[0].getsockname()[1], flush=True)
    await asyncio.Event().wait()


def shop(url, transport=None):
    client, welcomes, stored = socketio.Client(), queue.Queue(), queue.Queue()
    # By itself it gives each packet a thread, so an attachment might overtake its event.
    trigger = client.eio._trigger_event
    client.eio._trigger_event = lambda *args, run_async=False, **others: trigger(*args, **others)
    client.on("welcome", welcomes.put)
    client.on("stored", lambda *files: stored.put([as_hex(each) for each in files]))
    client.connect(
        url,
        auth={"token": "hunter2-hunter2"},
        namespaces=["/", "/chat"],
        transports=transport,
        wait_timeout=20,
    )
    welcome = welcomes.get()
    heard = {"coins": welcome["coins"], "early": client.call("buy", {"count": 1})}
    client.emit("upload", ("first", b"\1\2", b"\x1e\xff"))
    client.emit("upload", ("second", b"\3"))
    heard["known"] = client.call("whoami", welcome["you"])
    heard["said"] = client.call("say", "héllo", namespace="/chat")
    heard["late"] = client.call("buy", {"count": 2})
    heard["transport"] = client.transport()
    count = max(stored.qsize(), int(os.environ.get("STORED", "0")))
    heard["stored"] = [stored.get() for _ in range(count)]
    print(json.dumps(heard), flush=True)
    os._exit(0)  # `disconnect` may wait for a poll until the next heartbeat


def as_hex(file):
    return file.hex() if isinstance(file, bytes) else file


if __name__ == "__main__":
    role, *arguments = sys.argv[1:]
    if role == "server":
        asyncio.run(serve(*arguments))
    else:
        shop(*arguments)
