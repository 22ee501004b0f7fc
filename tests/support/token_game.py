"""A game on stock Tornado that gives out new values in every run, and refuses old ones.

`--shop` adds Socket.IO, as behind a sticky load balancer. A negative `price` is a planted bug.
"""

import asyncio
import itertools
import json
import os
import secrets
import sys

from tornado import httpserver, netutil, web, websocket

given = set()
numbers = itertools.count(10**8)


def give(value):
    given.add(value)
    return value


def demand(*values):
    if not given.issuperset(values):
        raise web.HTTPError(403)


class Login(web.RequestHandler):
    def post(self):
        self.set_header("X-Csrf", give(secrets.token_hex()))
        token = give("+/" + secrets.token_urlsafe(24 + len(given) % 7))
        self.write({"token": token, "room": int(give(str(next(numbers))))})


class Room(web.RequestHandler):
    def post(self, room):
        headers = self.request.headers
        demand(room, headers["Authorization"].removeprefix("Bearer "), headers["X-Csrf"])
        self.write(f'<p>Welcome</p><input value="{give(secrets.token_hex())}">')


class Play(websocket.WebSocketHandler):
    def prepare(self):
        demand(self.get_argument("token"), self.get_argument("seat"))

    def on_message(self, text):
        order = json.loads(text)
        if order["by"] not in given:
            return self.close()
        if order["price"] == -1:
            os.abort()
        return self.write_message({"type": "receipt", "for": order["by"]})


def sticky_shop():
    import socketio  # a campaign restarts sooner without it

    shop = socketio.AsyncServer(async_mode="tornado")
    shop.on("buy", lambda sid, price: price)

    class Sticky(socketio.get_tornado_handler(shop)):
        def prepare(self):
            if self.get_argument("sid", None):
                demand(self.get_cookie("node"))
            else:
                self.set_cookie("node", give(str(len(given))))

    return Sticky


class Node(web.RequestHandler):
    def get(self):
        self.write({"is_latest": self.get_cookie("node") == str(len(given) - 1)})


async def main(port):
    routes = [("/login", Login), (r"/rooms/(\d+)", Room), ("/play", Play)]
    if "--shop" in sys.argv:
        routes += ("/socket.io/", sticky_shop()), ("/node", Node)
    sockets = netutil.bind_sockets(port, "127.0.0.1")
    httpserver.HTTPServer(web.Application(routes)).add_sockets(sockets)
    print("port", sockets[0].getsockname()[1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
