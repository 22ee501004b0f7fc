"""A browser game's shop, with its page, login and socket on one port: shop_server.py PORT"""

import asyncio
import secrets
import sys

from hypercorn.asyncio import serve
from hypercorn.config import Config
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse
from starlette.routing import Route, WebSocketRoute

PAGE = """<!doctype html><title>Shop</title><link rel="icon" href="data:,">
<p>Coins: <output></output> <button disabled>Buy a sword</button>
<script type="module">
const coins = document.querySelector("output"), button = document.querySelector("button");
const body = JSON.stringify({name: "ann", password: "open-sesame"});
const headers = {"Content-Type": "application/json"};
const account = await (await fetch("/login", {method: "POST", headers, body})).json();
coins.value = account.coins;
const socket = new WebSocket(`ws://${location.host}/play?token=${account.token}`);
socket.onopen = () => button.disabled = false;
socket.onmessage = event => coins.value = JSON.parse(event.data).coins;
button.onclick = () => socket.send(JSON.stringify({type: "buy", item: "sword", price: 30}));
</script>"""
STARTING_COINS = 100


async def page(request):
    return HTMLResponse(PAGE)


async def login(request):
    return JSONResponse({"token": secrets.token_hex(), "coins": STARTING_COINS})


async def play(socket):
    await socket.accept()
    coins = STARTING_COINS
    async for order in socket.iter_json():
        coins -= order["price"]  # the planted bug: the client names the price
        await socket.send_json({"type": "bought", "item": order["item"], "coins": coins})


routes = [Route("/", page), Route("/login", login, methods=["POST"]), WebSocketRoute("/play", play)]
asyncio.run(serve(Starlette(routes=routes), Config.from_mapping(bind=f"127.0.0.1:{sys.argv[1]}")))
