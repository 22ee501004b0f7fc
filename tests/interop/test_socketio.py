"""npm's socket.io and python-socketio, as they come, on either side of midwire."""

import functools
import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from midwire import Options
from midwire.api import start_proxy
from tests.support.command import PATIENCE, Running

HERE = Path(__file__).with_name("socketio")
MODULES = Path(__file__).with_name("ribbon") / "node_modules"
NODE_PATH = os.pathsep.join(filter(None, [str(MODULES), os.environ.get("NODE_PATH")]))
PEERS = {
    "node": ["env", f"NODE_PATH={NODE_PATH}", "node", str(HERE / "peer.js")],
    "python": [sys.executable, str(HERE / "peer.py")],
}
UNTOUCHED = {
    "coins": 5,
    "early": {"bought": 1},
    "stored": [["first", "0102", "1eff"], ["second", "03"]],
    "known": True,
    "said": "héllo",
    "late": {"bought": 2},
}

each_transport = pytest.mark.parametrize("transport", ["", "polling"], ids=["default", "polling"])


@functools.cache
def is_installed(library):
    if library == "python":
        return importlib.util.find_spec("engineio") is not None
    probe = [*PEERS["node"][:-1], "-e", "require('socket.io'), require('socket.io-client')"]
    return shutil.which("node") and not subprocess.run(probe, capture_output=True).returncode


@pytest.fixture(scope="module", params=PEERS)
def peer(request):
    if not is_installed(request.param):
        pytest.skip(f"Socket.IO for {request.param} is not installed: make ribbon-clients test")
    return PEERS[request.param]


@pytest.fixture(scope="module")
def port(peer):
    with Running([*peer, "server", "0"]) as server:
        yield int(server.stdout.wait_for(r"port (\d+)")[1])


def heard_by_client(peer, port, transport):
    command = [*peer, "client", f"http://127.0.0.1:{port}", *filter(None, [transport])]
    done = subprocess.run(command, stdout=subprocess.PIPE, timeout=PATIENCE, check=True)
    heard = json.loads(done.stdout)
    assert heard.pop("transport") == (transport or "websocket")
    return heard


def shop(peer, port, transport):
    heard = heard_by_client(peer, port, transport)
    return heard | {"stored": sorted(heard["stored"])}


def record(cli, peer, port, transport, *rules):
    proxy = cli.proxy("socketio", port, "--record", "shop.jsonl", *rules)
    heard = shop(peer, proxy.port, transport)
    return heard, proxy.stop().stdout.text


@each_transport
def test_rules_reach_events_acks_namespaces_and_attachments(cli, peer, port, transport):
    heard, log = record(
        cli, peer, port, transport,
        "--set", "welcome.args[0].coins=1000",
        "--set", "buy.args[0].count=70",
        "--set", "ack[namespace=/chat].args[0]=a longer answer",
        "--set", "upload.args[0]=renamed",
        "--set", "server:attachment.data=hex:001e00",
    )  # fmt: skip
    assert heard == UNTOUCHED | {
        "coins": 1000,
        "early": {"bought": 70},
        "late": {"bought": 70},
        "said": "a longer answer",
        "stored": [["renamed", "001e00"], ["renamed", "001e00", "001e00"]],
    }
    assert " undecodable," not in log


@each_transport
@pytest.mark.parametrize("event", ["upload", "stored"])
def test_a_dropped_event_takes_its_attachments_along(cli, peer, port, transport, event):
    cli.write("drop.py", DROP_FIRST % event)
    heard, _ = record(cli, peer, port, transport, "--plugin", "drop.py")
    assert heard == UNTOUCHED | {"stored": [["second", "03"]]}


DROP_FIRST = """
from midwire import on

@on("%s")
def drop_first(message):
    if message.view["args"][0] == "first":
        message.drop()
"""


@each_transport
@pytest.mark.parametrize("sender", ["client", "server"])
def test_a_dropped_attachment_arrives_empty(cli, peer, port, transport, sender):
    heard, _ = record(cli, peer, port, transport, "--drop", f"{sender}:attachment")
    assert heard == UNTOUCHED | {"stored": [["first", "", ""], ["second", ""]]}


def files_stored(cli, peer, port, transport, count, *arguments):
    """In the order of their arrival."""
    proxy = cli.proxy("socketio", port, "--record", "shop.jsonl", *arguments)
    heard = heard_by_client(["env", f"STORED={count}", *peer], proxy.port, transport)
    assert heard | {"stored": []} == UNTOUCHED | {"stored": []}
    assert "undecodable" not in proxy.stop().stdout.text + cli("show", "shop.jsonl").stdout
    return heard["stored"]


FIRST, SECOND = UNTOUCHED["stored"]


@pytest.mark.parametrize(
    ("transport", "event", "fault", "stored"),
    [
        ("", "upload", 'reorder = "60s"', [SECOND, FIRST]),
        ("", "stored", "duplicate = true", [FIRST, FIRST, SECOND]),
        ("polling", "stored", 'reorder = "60s"', [SECOND, FIRST]),
        ("polling", "upload", "duplicate = true", [FIRST, FIRST, SECOND]),
        ("polling", "stored", "duplicate = 9", [*[FIRST] * 10, SECOND]),  # too many for one body
    ],
)
def test_an_event_moves_with_its_attachments(cli, peer, port, transport, event, fault, stored):
    rules = cli.write("rules.toml", f'[[rule]]\nmatch = "{event}"\nnth = 1\n{fault}')
    assert files_stored(cli, peer, port, transport, len(stored), "--rules", rules) == stored


INJECT = """
from midwire import on

done = []

@on("%s:attachment")
def inject(message):
    if not done:
        done.append(True)
        message.connection.%s, args=["injected"])
"""


@pytest.mark.parametrize(
    ("transport", "sender", "call"),
    [("", "client", 'send_to_server("upload"'), ("polling", "server", 'send_to_client("stored"')],
)
def test_an_injection_separates_no_event_from_its_attachments(
    cli, peer, port, transport, sender, call
):
    plugin = cli.write("inject.py", INJECT % (sender, call))
    stored = files_stored(cli, peer, port, transport, 3, "--plugin", plugin)
    assert stored == [FIRST, ["injected"], SECOND]


STAND_IN = """
import trio
from midwire import on

@on("buy")
async def later(message):
    message.drop()
    await trio.sleep(0.05)  # the client's poll is most likely with the server by then
    message.connection.%s
"""


@each_transport
def test_an_injected_answer_ends_a_poll_that_the_server_holds(cli, peer, port, transport):
    call = 'send_to_client("ack", ack=message.view["ack"], args=[{"bought": 0}])'
    heard, _ = record(cli, peer, port, transport, "--plugin", cli.write("a.py", STAND_IN % call))
    assert heard == UNTOUCHED | {"early": {"bought": 0}, "late": {"bought": 0}}


def test_a_quiet_polling_session_takes_injections_both_ways(peer, port):
    """The client waits for an answer, and would make no request until the next heartbeat."""
    with (
        start_proxy("socketio", port, options=Options(drop=("buy",))) as proxy,
        Running([*peer, "client", f"http://127.0.0.1:{proxy.port}", "polling"]) as client,
    ):
        for count in 7, 8:
            asked = proxy.wait_for("buy", where=lambda message: message.dropped, timeout=PATIENCE)
            proxy.send_to_server("buy", ack=asked.view["ack"], args=[{"count": count}])
        heard = json.loads(client.stdout.wait_for(r"\{.*\}")[0])
    assert (heard["early"], heard["late"]) == ({"bought": 7}, {"bought": 8})


@pytest.mark.parametrize("transport", ["", "polling", "websocket"])
def test_a_recording_keeps_its_secrets_and_replays_with_new_ids(cli, peer, port, transport):
    heard, log = record(cli, peer, port, transport)
    assert heard == UNTOUCHED
    revealed = cli("show", "shop.jsonl", "--reveal-secrets", "--format", "json").stdout
    entries = map(json.loads, revealed.splitlines())
    opening = next(each for each in entries if each.get("name") == "engine_open")
    shown = cli("show", "shop.jsonl").stdout
    for secret in "hunter2", opening["fields"]["args"][0]["sid"]:
        assert secret in revealed
        assert secret not in log + shown + (cli.folder / "shop.jsonl").read_text()
    assert "{'bought': 1}" in shown

    replay = ["replay", "shop.jsonl", "--to", f"127.0.0.1:{port}", "--check"]
    assert "args=[True]" in cli(*replay).stdout  # the server knew the id that it was sent
    cli(*replay, "--speed", "max")
    changed = cli(*replay, "--set", "buy.args[0].count=3", status=1)
    assert "ack.args[0].bought: recorded 1, got 3" in changed.stderr
    (cli.folder / "shop.jsonl.secrets").unlink()
    cli(*replay)


@each_transport
def test_a_replay_answers_the_live_heartbeats(cli, peer, port, transport):
    record(cli, peer, port, transport)
    with Running([*peer, "server", "0", "20"]) as server:
        to = "127.0.0.1:" + server.stdout.wait_for(r"port (\d+)")[1]
        slowly = ["--speed", "0.2", "--ignore", "engine_open"]
        assert (
            "client> engine_pong"
            in cli("replay", "shop.jsonl", "--to", to, "--check", *slowly).stdout
        )


@each_transport
def test_a_campaign_finds_the_planted_bug(cli, peer, port, transport):
    record(cli, peer, port, transport)
    target = ["--to", "127.0.0.1:{port}", "--target", shlex.join([*peer, "server"]) + " {port}"]
    limits = ["--only", "buy.args[0].count", "--cases", "12", "--seed", "1"]
    cli("fuzz", "shop.jsonl", *target, *limits, "--out", "findings", status=1)
    (path,) = cli.folder.glob("findings/crash-*/finding.json")
    assert json.loads(path.read_text())["message"] == "buy"
    cli("replay", path.with_name("case.jsonl"), *target, status=1)
