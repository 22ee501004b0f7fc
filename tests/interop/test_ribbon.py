"""Two real Ribbon libraries, through midwire, against a mock server that stalls on a gap."""

from pathlib import Path

import pytest

from tests.interop.namespace import Namespace, require
from tests.support import ribbon as r
from tests.support.command import MIDWIRE, PATIENCE, Running

HERE = Path(__file__).with_name("ribbon")
TETRY_PYTHON = Path(__file__).parents[2] / ".venv-tetry/bin/python"
CLIENTS = {
    "tetry": (TETRY_PYTHON, [TETRY_PYTHON, HERE / "tetry_bot.py"]),
    "tetr.js": (HERE / "node_modules/tetr.js", ["node", HERE / "tetrjs_bot.js"]),
}
PROXY = 9000
BOT = {"_id": "b" * 24, "username": "bot", "anon": False, "bot": True, "bracket": "player"}
HANDLING = {"arr": 0, "das": 1, "dcd": 0, "sdf": 41, "safelock": True, "cancel": False}
WELCOME = {"success": True, "maintenance": False, "worker": {"name": "mock", "flag": "XX"}}
SOCIAL = {"total_online": 1, "presences": {}, "relationships": [], "notifications": []}
ROOM = {
    "id": "TEST",
    "type": "private",
    "owner": BOT["_id"],
    "players": [BOT],
    "meta": {"name": "room", "match": {"ft": 1, "wb": 1}},
    "game": {"state": "lobby", "options": {}, "match": {}},
}
PLAYER = {"listenID": BOT["_id"] + "4001", "user": BOT, "handling": HANDLING, "alive": True}
GAME = {
    "gameID": "4001",
    "first": True,
    "started": False,
    "lastKickRun": 0,
    "options": {"seed": 1, "g": 0.02},
    "contexts": [PLAYER | {"opts": {"fulloffset": 0, "fullinterval": 300}}],
}


class Mock:
    """One session, on whichever socket the client holds."""

    def __init__(self):
        self.strict, self.sent, self.socket = r.Strict(), [], None

    def numbered(self, command, data):
        self.sent.append({"id": len(self.sent) + 1, "command": command, "data": data})
        return r.doubled(self.sent[-1])

    def say(self, command, data):
        self.socket.send(self.numbered(command, data))

    def say_in_order(self, **commands):
        """tetry handles separate packets in any order, but not the entries of a batch."""
        self.socket.send(r.batch(*map(self.numbered, commands, commands.values())))

    def hear(self, command, fits=lambda message: True):
        while True:
            self.strict.take(packet := self.socket.recv(PATIENCE))
            assert not self.strict.held, "a gap in the client's ids"
            [message] = r.messages_in(packet)
            if message["command"] == "ping":
                self.socket.send(r.PONG)
            elif message["command"] == command and fits(message):
                return message


def garbage_in(message):
    return [frame["data"] for frame in message["data"]["frames"] if frame["type"] == "ige"]


@pytest.fixture
def network():
    with Namespace() as namespace:
        yield namespace


@pytest.fixture
def servers(network):
    with r.Upstream(network) as first, r.Upstream(network) as second:
        yield first, second


@pytest.fixture
def proxy(network, servers):
    addresses = ["--listen", str(PROXY), "--to", f"ws://127.0.0.1:{servers[0].port}/ribbon"]
    drops = ["--drop", "client:chat[data=dropped]", "--drop", "social.online"]
    edits = [*drops, "--set", "iges.data[*].data.data.amt=7", "--format", "json"]
    with Running([*network.prefix, MIDWIRE, "run", "ribbon", *addresses, *edits]) as proxy:
        proxy.stderr.wait_for("listening on")
        yield proxy


@pytest.mark.parametrize("client", CLIENTS)
def test_a_library_logs_in_plays_and_migrates(network, servers, proxy, client):
    installed, command = CLIENTS[client]
    if not installed.exists():
        pytest.skip(f"{client} is not installed; run make ribbon-clients")
    require(str(command[0]))
    network.start(*command, f"ws://127.0.0.1:{PROXY}/ribbon", r.AUTH_TOKEN)

    mock, (first, second) = Mock(), servers
    mock.socket = first.accept()
    mock.hear("new")
    mock.socket.send(r.standard(r.hello()))
    assert mock.hear("authorize")["data"]["token"] == r.AUTH_TOKEN
    mock.say("authorize", WELCOME | {"social": SOCIAL})
    assert mock.hear("joinroom")["data"] == "TEST"
    mock.say("social.online", 1)
    mock.say_in_order(joinroom={"id": "TEST", "silent": False}, gmupdate=ROOM)
    mock.hear("chat")

    start = r.replay(0, {"frame": 0, "type": "start", "data": {}})["data"]
    mock.say_in_order(readymulti=GAME, startmulti=None, replay=start)
    mock.hear("replay")
    mock.say("iges", [r.interaction(30, 2)])
    assert garbage_in(mock.hear("replay", garbage_in)) == [r.interaction(30, 7)]

    move = r.migrate(0, f"ws://127.0.0.1:{second.port}/other")["data"]
    mock.say_in_order(endmulti={"leaderboard": []}, migrate=move)
    mock.socket = second.accept()
    assert mock.socket.request.path == "/other"
    assert mock.hear("resume") == r.resume()
    mock.hear("hello")
    mock.socket.send(r.standard(r.hello(*mock.sent[-2:])))
    mock.say("migrated", WELCOME)
    mock.hear("chat")
    assert mock.strict.texts == ["kept", "migrated"]

    messages = proxy.stop().messages()
    assert not [message for message in messages if "error" in message]
    assert [message["conn"] for message in messages if message["name"] == "migrated"] == [2]
    for secret in r.AUTH_TOKEN, r.RESUME_TOKEN:
        assert secret not in proxy.stdout.text and secret.encode().hex() not in proxy.stdout.text
