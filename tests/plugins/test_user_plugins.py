import textwrap

import pytest

from tests.support.tetrinet import LOGIN, chat, newgame

HEADER = "from midwire import *\nimport trio\n"


@pytest.fixture
def plugged(cli, peers):
    def start(source, *options):
        cli.write("plugin.py", HEADER + textwrap.dedent(source))
        start.server = peers.server()
        proxy = cli.proxy("tetrinet", start.server.port, "--plugin", "plugin.py", *options)
        return proxy, *start.server.meet(proxy)

    return start


def test_handlers_edit_drop_and_inject(plugged):
    source = """
        @on("newgame")
        def harder(message):
            message.fields["starting_level"] += 5
            message.connection.send_to_server("pline", player=1, text="ready")

        @on("pline", sender="client")
        async def ping(message):
            if message.fields["text"] == "!ping":
                message.drop()
                await message.connection.send_to_client("pline", player=0, text="pong")
    """
    proxy, client, upstream = plugged(source, "--format", "json")
    upstream.send(newgame())
    client.expect(newgame(6))
    client.send(chat("!ping") + chat("hi"))
    client.expect(chat("pong", 0))
    upstream.expect(chat("ready") + chat("hi"))
    by_text = {each["fields"].get("text"): each for each in proxy.stop().messages()}
    change = {"path": "starting_level", "old": 1, "new": 6, "by": "plugin.py:harder"}
    assert by_text[None]["changes"] == [change]
    assert by_text["!ping"]["dropped"] is by_text["pong"]["injected"] is True
    assert by_text["hi"].keys() == {"time", "conn", "from", "name", "fields"}


def test_each_connection_has_its_own_state(plugged):
    source = """
        @on("pline")
        def number(message):
            state = message.connection.state
            state["count"] = state.get("count", 0) + 1
            message.fields["text"] = str(state["count"])
    """
    proxy, client, upstream = plugged(source)
    client.send(chat("") * 2)
    upstream.expect(chat("1") + chat("2"))
    client, upstream = plugged.server.meet(proxy)
    client.send(chat(""))
    upstream.expect(chat("1"))


def test_a_waiting_handler_keeps_order_and_holds_only_its_own_direction(plugged):
    source = """
        go = trio.Event()

        @on("pline[text=wait]")
        async def wait(message):
            await go.wait()

        @on("pline[text=go]")
        def release(message):
            go.set()
    """
    _, client, upstream = plugged(source)
    client.send(chat("first") + chat("wait") + chat("last"))
    upstream.expect(chat("first"))
    upstream.send(chat("go"))
    upstream.expect(chat("wait") + chat("last"))


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("message.drop(); 1 / 0", "ZeroDivisionError: division by zero (plugin.py, line 7)"),
        ("message.fields['txet'] = 1", "did you mean 'text'"),
        ("message.fields['player'] = 'one'", "player should be integer"),
        ("raise SystemExit", "SystemExit"),
    ],
)
def test_a_handler_that_fails_leaves_the_message_as_it_was(plugged, statement, complaint):
    source = f"""
        @on("pline")
        def broken(message):
            message.fields["text"] = "spoiled"
            {statement}
    """
    proxy, client, upstream = plugged(source, "--set", "pline.player=2")
    client.send(chat("hi") * 50)
    upstream.expect(chat("hi", 2) * 50)
    assert proxy.stop().stderr.text.count(complaint) == 4


def test_a_handlers_error_shows_no_secret(plugged):
    source = """
        @on("team")
        def broken(message):
            int(message.fields["name"])
    """
    proxy, client, upstream = plugged(source, "--quiet")
    client.send(LOGIN + b"team 1 abc\xff")
    upstream.expect(LOGIN + b"team 1 abc\xff")
    assert "base 10: '<hidden>'" in proxy.stop().stderr.text


def test_reloading(cli, plugged):
    hooks = [
        '@on("pline")\ndef text(message): message.fields["text"] = helper.TEXT\n',
        '@on("pline")\ndef player(message): message.fields["player"] = 6\n',
    ]
    cli.write("helper.py", "TEXT = 'a'")
    proxy, client, upstream = plugged("import helper\n" + "".join(hooks))

    def check(expected):
        client.send(chat("?"))
        upstream.expect(expected)

    check(chat("a", 6))
    good = f"{HEADER}import helper\n{hooks[0]}"
    cli.write("plugin.py", good)
    proxy.stderr.wait_for("reloaded")
    check(chat("a"))
    cli.write("plugin.py", good + "def (")
    proxy.stderr.wait_for(r"SyntaxError.*line 6.*the last good version stays")
    check(chat("a"))
    cli.write("plugin.py", good)
    proxy.stderr.wait_for("reloaded", count=2)
    cli.write("helper.py", "TEXT = 'b'")
    proxy.stderr.wait_for("reloaded", count=3)
    check(chat("b"))


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("def (", "plugin.py, line 3"),
        ("import absent_module", "No module named 'absent_module'"),
        ("@on('newgmae')\ndef f(m): pass", "did you mean 'newgame'"),
        ("@on\ndef f(m): pass", "@on needs a selector"),
    ],
)
def test_a_plugin_that_is_broken_at_the_start_is_fatal(cli, source, complaint):
    cli.write("plugin.py", HEADER + source)
    run = "run", "tetrinet", "--listen", "0", "--to", "127.0.0.1:9"
    assert complaint in cli.refuses(*run, "--plugin", "plugin.py")


def test_an_observer_sees_what_was_sent(plugged):
    source = """
        class Spy(Plugin):
            def observe(self, items):
                for item in items:
                    print(item.kind, item.data, flush=True)

        spy = Spy()
    """
    proxy, client, upstream = plugged(source, "--quiet", "--set", "pline.text=b")
    client.send(chat("a"))
    upstream.expect(chat("b"))
    lines = proxy.stop().stdout.text.splitlines()
    assert lines == ["open b''", f"binary {chat('b')}", "close b''"]


def test_an_installed_plugin_runs_only_when_named(cli, peers):
    (metadata := cli.folder / "shout-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: shout\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[midwire.plugins]\nshout = shouting\n")
    cli.write("shouting.py", HEADER + "@on('pline')\ndef f(m): m.fields['text'] += '!'")
    cli.env["PYTHONPATH"] = str(cli.folder)
    server = peers.server()
    for options, expected in ((), "hi"), (("--plugin", "shout"), "hi!"):
        client, upstream = server.meet(cli.proxy("tetrinet", server.port, *options))
        client.send(chat("hi"))
        upstream.expect(chat(expected))


def test_injecting_to_a_peer_that_does_not_read_is_bounded(plugged):
    source = """
        @on("pline")
        def flood(message):
            for count in range(1, 100):
                message.connection.send_to_client(bytes(1 << 20))
                print("sent", count, flush=True)
    """
    proxy, client, _ = plugged(source, "--quiet")
    client.send(chat("go"))
    proxy.stderr.wait_for("cannot inject: the client has 32 MiB still to read")
    assert 32 <= int(proxy.stop().stdout.text.split()[-1]) < 50
