import pytest

from tests.support.tetrinet import LOGIN, chat


def exchange(client, upstream, *steps):
    for sender, data in steps:
        source, sink = (client, upstream) if sender == "client" else (upstream, client)
        source.send(data)
        sink.expect(data)


@pytest.mark.parametrize("end", [b"\xff", b"\n"])
def test_query_replies_end_in_a_line_feed(cli, peers, end):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, "--format", "json")
    steps = [("client", b"version" + end), ("server", b"Jetrix/0.2\n"), ("server", b"+OK\n")]
    steps += [("client", b"listchan" + end), ("server", b'"a" "the \\"best\\"" 2 6 50 1\n')]
    exchange(*server.meet(proxy), *steps)
    messages = proxy.stop().messages()
    assert [each["name"] for each in messages] == [
        *("version", "serverversion", "ok", "listchan", "channel")
    ]
    assert not any("error" in each for each in messages)


@pytest.mark.parametrize("options", [(), ("-v",), ("--format", "json")])
def test_passwords_reach_the_server_and_nothing_else(cli, peers, options):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, *options)
    exchange(
        *server.meet(proxy),
        ("client", LOGIN),
        ("server", b"playernum 1\xff"),
        ("client", b"team 1 sesame\xff"),
        ("server", b"noconnecting sesame is wrong\xff"),
        ("client", chat("/op tiger")),
        ("client", b"pline x /op tiger\xff"),
    )
    output = proxy.stop().stdout.text + proxy.stderr.text
    assert "<hidden>" in output
    for secret in b"sesame", b"tiger":
        assert not any(form in output for form in (secret.decode(), secret.hex(), secret.hex(" ")))


def test_a_players_team_is_no_secret(cli, peers):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port)
    steps = [("client", LOGIN), ("server", b"winlist\xffplayernum 1\xff")]
    exchange(*server.meet(proxy), *steps, ("client", b"team 1 red\xff"))
    assert "name='red'" in proxy.stop().stdout.text


def test_secrets_can_be_revealed(cli, peers):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, "--reveal-secrets")
    exchange(*server.meet(proxy), ("client", LOGIN + b"team 1 sesame\xff"))
    assert "sesame" in proxy.stop().stdout.text
