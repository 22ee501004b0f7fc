"""The example grammars between real clients and servers that use TLS."""

import os
import shutil
import smtplib
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller

from tests.support.command import PATIENCE, Running
from tests.support.tls import Credentials

CHECK = "--check", "--timeout", PATIENCE
EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None)
needs_redis = pytest.mark.skipif(not shutil.which("redis-server"), reason="needs redis-server")


@pytest.fixture
def credentials(cli):
    return Credentials(cli)


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def output_of(*command, **more):
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **more)
    assert result.returncode == 0, result.stderr
    return result.stdout


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append((envelope.rcpt_tos, bool(session.ssl)))
        return "250 OK"


def test_smtp_with_starttls(cli, credentials, port):
    mailbox, settings = Mailbox(), {"tls_context": credentials.serving(), "require_starttls": True}
    server = Controller(mailbox, "127.0.0.1", port, server_hostname="mail.test", **settings)
    server.start()
    cli.callback(server.stop)
    options = "--set", "rcpt.recipient=TO:<eve@mail.test>", "--record", "mail.jsonl"
    proxy = cli.proxy(EXAMPLES / "smtp.py", port, *credentials.reading, *options)

    with smtplib.SMTP("localhost", proxy.port, local_hostname="client.test") as client:
        client.starttls(context=credentials.trusting_midwire())
        client.sendmail("ann@client.test", "bob@mail.test", "Subject: hi\r\n\r\nQUIT\r\n")

    assert "0 undecodable" in proxy.stop().stderr.text
    assert "sender='from:<ann@client.test>" in proxy.stdout.text.lower()
    assert "text='QUIT'" in proxy.stdout.text
    cli("replay", "mail.jsonl", "--to", f"127.0.0.1:{port}", *credentials.reading, *CHECK)
    assert mailbox == [(["eve@mail.test"], True)] * 2


@pytest.fixture
def postgres(cli, credentials, port):
    """It refuses to run as root, and `nobody` cannot enter pytest's folders."""
    if POSTGRES is None:
        pytest.skip("needs PostgreSQL")
    home = Path(cli.enter_context(tempfile.TemporaryDirectory()))
    key = Path(shutil.copy(credentials.server, home))
    key.chmod(0o600)
    account = {"cwd": home}
    if os.geteuid() == 0:
        account["user"] = "nobody"
        for path in home, key:
            shutil.chown(path, "nobody")
    setup = "--no-sync", "--no-locale", "--auth=trust", "--username=ann"
    output_of(POSTGRES.with_name("initdb"), *setup, "data", **account)
    (home / "data" / "pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 trust\n")
    settings = "--ssl=on", f"--ssl_cert_file={key}", f"--ssl_key_file={key}", "--fsync=off"
    place = "-h", "127.0.0.1", "-p", str(port), "-k", ""
    with Running([POSTGRES, "-D", "data", *place, *settings], **account) as server:
        server.stderr.wait_for("ready to accept connections")
        yield port
        server.stop()


def psql(port, query):
    target = f"host=127.0.0.1 port={port} user=ann dbname=postgres sslmode=require"
    return output_of(POSTGRES.with_name("psql"), "-XAt", target, "-c", query)


def test_psql_with_sslmode_require(cli, credentials, postgres):
    grammar, query = EXAMPLES / "postgres.py", "select 'gold', null, 7"
    unread = cli.proxy(grammar, postgres)
    assert psql(unread.port, query) == "gold||7\n"
    assert unread.stop().stderr.text.count("--starttls") == 1

    options = "--set", "row.cells[0].value=platinum", "--record", "sql.jsonl"
    proxy = cli.proxy(grammar, postgres, *credentials.reading, *options)
    assert psql(proxy.port, query) == "platinum||7\n"
    assert "0 undecodable" in proxy.stop().stderr.text
    assert f'sql="{query}"' in proxy.stdout.text
    replay = "replay", "sql.jsonl", "--to", f"127.0.0.1:{postgres}", *credentials.reading
    cli(*replay, *CHECK, "--ignore", "key")


def start_redis(cli, *options):
    command = ["redis-server", "--port", "0", "--save", "", *map(str, options)]
    server = cli.enter_context(Running(command, cwd=cli.folder))
    server.stdout.wait_for("(?i)ready to accept")


def check_redis(cli, listen, to, *options):
    """`listen` gives the arguments of `redis-cli`, and `to` with `options` reaches the server."""
    edits = "--set", "command[name=SET].args[1]=platinum", "--record", "redis.jsonl"
    proxy = cli.start("run", EXAMPLES / "resp.py", "--listen", listen, "--to", to, *options, *edits)
    where = proxy.stderr.wait_for(r"listening on \S+:([^\s,]+)")[1]
    client = "redis-cli", "-p" if where.isdecimal() else "-s", where
    assert output_of(*client, "SET", "medal", "gold") == "OK\n"
    assert output_of(*client, "MGET", "medal", "nothing") == "platinum\n\n"
    output_of(*client, "AUTH", "ann", "correct-horse")
    assert "0 undecodable" in proxy.stop().stderr.text
    assert "name='MGET' args=[b'medal', b'nothing']" in proxy.stdout.text
    assert "correct-horse" not in proxy.stdout.text
    cli("replay", "redis.jsonl", "--to", to, *options, *CHECK)


@needs_redis
def test_redis_with_a_client_certificate(cli, credentials, port):
    files = "--tls-cert-file", credentials.server, "--tls-key-file", credentials.server
    start_redis(
        cli, "--bind", "127.0.0.1", "--tls-port", port, *files, "--tls-ca-cert-file", credentials.ca
    )
    options = "--upstream-ca", credentials.ca, "--upstream-cert", credentials.client
    check_redis(cli, "0", f"tls://127.0.0.1:{port}", *options)


@needs_redis
def test_redis_over_unix_sockets(cli):
    folder = cli.enter_context(tempfile.TemporaryDirectory())  # a socket's path must be short
    start_redis(cli, "--unixsocket", f"{folder}/redis")
    check_redis(cli, f"unix:{folder}/midwire", f"unix:{folder}/redis")
