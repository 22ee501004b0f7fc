"""A browser game on stock Tornado: its page, its login and its socket, all on one port.

Tornado refuses a socket whose Origin is not its Host. `--planted` adds a bug for a fuzzer.
"""

import asyncio
import json
import os
import secrets
import sys

from tornado import httpserver, netutil, web, websocket

PAGE = """<!doctype html><link rel="icon" href="data:,"><p id="out"></p><script>
(async () => {
  const login = await fetch("/login", {
    method: "POST",
    headers: {"Content-Type": "application/json"},
    body: JSON.stringify({user: "ann", password: "hunter2-hunter2", level: 1}),
  });
  const {user, coins} = await login.json();
  const socket = new WebSocket(`ws://${location.host}/play`);
  socket.onopen = () => socket.send(JSON.stringify({type: "buy", price: 10}));
  socket.onmessage = ({data}) => socket.close(1000, out.title = JSON.parse(data).paid);
  socket.onclose = () => out.textContent = `${user} has ${coins} and paid ${out.title}`;
})();
</script>"""

sessions = set()


class Start(web.RequestHandler):
    def get(self):
        self.redirect(f"{self.request.protocol}://{self.request.host}/game")


class Page(web.RequestHandler):
    def get(self):
        self.write(PAGE)


class Login(web.RequestHandler):
    def post(self):
        login = json.loads(self.request.body)
        if "--planted" in sys.argv and isinstance(login["level"], int) and login["level"] < 0:
            os.abort()
        sessions.add(session := secrets.token_hex(16))
        self.set_cookie("session", session, domain=self.request.host_name)
        # Long enough for Tornado to compress it.
        self.write({"user": login["user"], "coins": 5, "news": "none " * 300})


class Play(websocket.WebSocketHandler):
    def prepare(self):
        if self.get_cookie("session") not in sessions:
            raise web.HTTPError(403)

    def on_message(self, message):
        self.write_message({"type": "receipt", "paid": json.loads(message)["price"]})


async def main(port):
    routes = [("/", Start), ("/game", Page), ("/login", Login), ("/play", Play)]
    sockets = netutil.bind_sockets(port, "127.0.0.1")
    httpserver.HTTPServer(web.Application(routes, compress_response=True)).add_sockets(sockets)
    print("port", sockets[0].getsockname()[1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
