"""docs/examples/mqtt.py, between Debian's mosquitto and its clients."""

import subprocess
from pathlib import Path

import pytest

from tests.interop.namespace import require
from tests.support.command import PATIENCE, Running

GRAMMAR = Path(__file__).parents[2] / "docs/examples/mqtt.py"
PASSWORD = "correct-horse"
LONGER = "x" * 200  # its length takes two bytes, where the original's takes one


@pytest.fixture
def broker(tmp_path, peers):
    require("mosquitto", "mosquitto_passwd", "mosquitto_pub", "mosquitto_sub")
    port, passwords = peers.dead_port(), tmp_path / "passwords"
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "alice", PASSWORD], check=True)
    settings = tmp_path / "mosquitto.conf"
    settings.write_text(f"listener {port} 127.0.0.1\npassword_file {passwords}\nuser root\n")
    peers.close()
    with Running(["mosquitto", "-c", settings]) as running:
        running.stderr.wait_for("running")
        yield port


def test_a_payload_grows_in_flight_and_the_password_stays_hidden(cli, broker):
    edit = f"client:publish[topic=lights].payload={LONGER}"
    proxy = cli.proxy(GRAMMAR, broker, "--set", edit, "--record", "mqtt.jsonl", "-v")
    common = ["-h", "127.0.0.1", "-p", str(proxy.port), "-V", "311", "-u", "alice", "-P", PASSWORD]
    subscriber = Running(["mosquitto_sub", *common, "-t", "#", "-q", "2", "-C", "3", "-v"])
    cli.enter_context(subscriber)
    proxy.stdout.wait_for("suback")
    for qos, topic in enumerate(["lights", "connector", "lights"]):
        will = ["--will-topic", "gone", "--will-payload", "bye"]
        publish = ["mosquitto_pub", *common, *will, "-t", topic, "-m", "on", "-q", str(qos)]
        subprocess.run(publish, check=True, timeout=PATIENCE)
    assert subscriber.wait() == 0
    received = subscriber.stdout.text.splitlines()
    assert sorted(received) == ["connector on", f"lights {LONGER}", f"lights {LONGER}"]

    log = proxy.stop().stdout.text
    assert "password='<hidden>'" in log
    assert "undecodable" not in log
    report = cli("check", GRAMMAR, "mqtt.jsonl").stdout
    assert "(100%)" in report
    assert "pubcomp" in report
    shown = cli("show", "mqtt.jsonl", "--format", "json").stdout
    for text in (log, shown, (cli.folder / "mqtt.jsonl").read_text()):
        for spelling in (PASSWORD, PASSWORD.encode().hex(), PASSWORD.encode().hex(" ")[:20]):
            assert spelling not in text
    assert PASSWORD in cli("show", "mqtt.jsonl", "--reveal-secrets").stdout
