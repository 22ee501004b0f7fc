"""A tetry bot that joins a room and plays until it is migrated: tetry_bot.py ENDPOINT TOKEN

tetry has the live service's HTTP address built in, so this runs only in a private network.
"""

import json
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import requests
from tetry.bot import Bot

assert [name for _, name in socket.if_nameindex()] == ["lo"], "not in a private network"
endpoint, token = sys.argv[1:]
answers = json.loads(Path(__file__).with_name("answers.json").read_text())
answers["/server/ribbon"] = {"endpoint": endpoint}


def answer(_session, method, url, **_):
    [found] = [answer for ending, answer in answers.items() if url.endswith(ending)]
    return SimpleNamespace(json=lambda: {"success": True, **found})


requests.Session.request = answer
bot = Bot(token)


@bot.event
async def on_ready():
    await bot.joinRoom("TEST")


@bot.event
async def on_joinedRoom(room):
    await room.send("dropped")
    await room.send("kept")


@bot.event
async def on_migrated(_worker):
    await bot.room.send("migrated")


bot.run()
