from tests.targets.games import RULES

NEWGAME = b"newgame " + RULES + b"\xff"


def through(proxy, server, data, count):
    client, upstream = server.meet(proxy)
    upstream.send(data * count)
    upstream.half_close()
    return client.read_all().split(b"\xff")[:-1]


def test_every_message_changes_and_every_kind_turns_up(cli, peers):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, "--fuzz", "newgame", "--seed", 1, "--format", "json")
    lines = through(proxy, server, NEWGAME, 300)
    assert len(lines) == 300 and NEWGAME[:-1] not in lines
    logged = proxy.stop().messages()
    assert all(entry["changes"][0]["by"] == "fuzz" for entry in logged)
    assert {note for entry in logged for note in entry["notes"]} >= {
        *("the edge of the range", "below the range", "above the range", "empty"),
        *("the edge of an integer width", "too short", "too long", "an illegal character"),
        *("a missing field", "an extra field", "damaged bytes", "the wrong type"),
    }
    assert {len(word) for line in lines for word in line.split(b" ")} >= {99, 101}


def test_a_path_is_all_that_changes(cli, peers):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, "--fuzz", "newgame.starting_level")
    proxy.stderr.wait_for(r"seed \d+")
    for line in through(proxy, server, NEWGAME, 100):
        pairs = enumerate(zip(line.split(), NEWGAME[:-1].split(), strict=True))
        assert [place for place, (new, old) in pairs if new != old] == [2]


def test_a_seed_is_not_shifted_by_other_clients_or_the_global_generator(cli, peers):
    server = peers.server()
    options = "--fuzz", "newgame", "--fuzz-rate", 0.5, "--seed", 7
    alone = through(cli.proxy("tetrinet", server.port, *options), server, NEWGAME, 60)
    assert 10 < alone.count(NEWGAME[:-1]) < 50
    dice = "import random\nfrom midwire import on\n@on('*')\ndef roll(message): random.random()"
    busy = cli.proxy("tetrinet", server.port, *options, "--plugin", cli.write("dice.py", dice))
    through(busy, server, NEWGAME, 7)
    assert through(busy, server, NEWGAME, 60) == alone
    each = cli.proxy("tetrinet", server.port, *options, "--fuzz-each-connection")
    assert through(each, server, NEWGAME, 60) != through(each, server, NEWGAME, 60)


def test_no_mutation_shows_a_secret(cli, peers):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, "--fuzz", "pline", "--seed", 1, "-v")
    assert len(through(proxy, server, b"pline 1 /op swordfish\xff", 400)) == 400
    log = proxy.stop().stdout.text
    assert "by fuzz" in log and "sword" not in log and "dfish" not in log
