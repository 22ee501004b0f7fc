import json

import pytest
from construct import (
    Byte,
    Flag,
    GreedyBytes,
    Int16ub,
    PascalString,
    Prefixed,
    PrefixedArray,
    Struct,
    Switch,
    this,
)

from midwire import Options
from midwire.grammar import define
from midwire.testing import Conversation
from tests.support.tetrinet import LOGIN, chat, newgame

END = b"endgame\xff"


@pytest.fixture
def through(cli, peers):
    """What a client gets when the server sends `data` through a proxy with these options."""

    def send(data, *options):
        server = peers.server()
        send.proxy = cli.proxy("tetrinet", server.port, *options)
        client, upstream = server.meet(send.proxy)
        upstream.send(data)
        upstream.close()
        received = client.read_all()
        send.proxy.stop()
        return received

    return send


@pytest.mark.parametrize(
    ("options", "sent", "received"),
    [
        (["--set", "newgame.starting_level=10"], newgame(), newgame(10)),
        (["--set", "newgame.starting_level = 10"], newgame(gap=""), newgame(10, gap="")),
        (["--drop", "SB[Special=Nuke_Field]"], b"sb 1 n 2\xff" + END, END),
        (["--set", "NewGame.Classic_Mode=FALSE"], newgame(), newgame(tail="1 0")),
        (
            ["--set", "newgame.block_frequencies=Line:50%, square:50"],
            newgame(),
            newgame(blocks="1" * 50 + "2" * 50),
        ),
        (["--set", "newgame.seed=0x10"], newgame(), newgame()),
        (["--set", "newgame.starting_level=-1", "--force"], newgame(), newgame(-1)),
        (["--set", "newgame.starting_level=ten", "--force"], newgame(), newgame("ten")),
        (["--set", "pline[text=a=b].text=10"], chat("a=b") + chat("c"), chat("10") + chat("c")),
        (["--set", "client:pline.text=x"], chat("a"), chat("a")),
        (["--set", "*.player=3"], chat("a") + END, chat("a", 3) + END),
        (["--set", "sb.special=Nuke_Field"], b"sb 1 a 2\xff", b"sb 1 n 2\xff"),
        (["--set", "f.cells[x=0].block=red"], b'f 1 "3H4H\xff', b'f 1 &3H"4H\xff'),
        (["--drop", "pline[text~spam]"], chat("no spam!") + END, END),
        (["--drop", "f.cells[x>0]"], b'f 1 "3H4H5H\xff', b'f 1 "3H\xff'),
        (["--drop", "newgame.seed"], newgame(tail="1 1 00000001"), newgame()),
        (["--set", "lvl.level=2"], b"lvl 1 x\xffbogus\xffhalf", b"lvl 1 x\xffbogus\xffhalf"),
    ],
)
def test_options(through, options, sent, received):
    assert through(sent, *options) == received


def test_the_login_is_editable(cli, peers):
    server = peers.server()
    client, upstream = server.meet(
        cli.proxy("tetrinet", server.port, "--set", "login.nickname=bob")
    )
    client.send(LOGIN)
    assert "nickname='bob'" in cli("decode", "tetrinet", input=upstream.read_until()).stdout


RULES = """\
[[rule]]
match = "newgame"
from = "server"
set = { starting_level = 10, classic_mode = false }

[[rule]]
match = "newgame[starting_level=10]"
set.starting_level = 11

[[rule]]
match = "pline"
nth = 2
drop = true

[[rule]]
match = "pline"
conn = 2
drop = true
"""


@pytest.mark.parametrize(
    "saved", [RULES, "\ufeff" + RULES.replace("\n", "\r\n\r\n"), RULES.replace("match", "Match")]
)
def test_rules_apply_in_order_and_an_idle_one_is_named(cli, through, saved):
    cli.write("rules.toml", saved)
    received = through(newgame() + chat("a") + chat("b") + chat("c"), "--rules", "rules.toml")
    assert received == newgame(11, tail="1 0") + chat("a") + chat("c")
    assert through.proxy.stderr.text.count("never matched") == 1
    assert "rule 4 (pline) never matched" in through.proxy.stderr.text


def test_a_save_changes_open_connections_and_a_broken_one_does_not(cli, peers):
    rule = '[[rule]]\nmatch = "newgame"\nset = {{ starting_level = {} }}\n'.format
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, "--rules", cli.write("rules.toml", rule(5)))
    client, upstream = server.meet(proxy)
    for saved, notice, level in (rule(7), "reloaded", 7), (rule(0), "old rules stay", 7):
        cli.write("rules.toml", saved)
        proxy.stderr.wait_for(notice)
        upstream.send(newgame())
        client.expect(newgame(level))


def test_a_slow_save_keeps_the_rules_and_an_emptied_file_has_none(cli, peers):
    rule = '[[rule]]\nmatch = "pline"\ndrop = true\n'
    server, path = peers.server(), cli.write("rules.toml", rule)
    plugin = cli.write("plugin.py", "")
    proxy = cli.proxy("tetrinet", server.port, "--rules", path, "--plugin", plugin)
    client, upstream = server.meet(proxy)
    with path.open("w") as saving:
        plugin.write_text("# a later save, which shows that the first has been seen")
        proxy.stderr.wait_for("reloaded .*plugin.py")
        upstream.send(chat("a") + END)
        client.expect(END)
        saving.write(rule)
    proxy.stderr.wait_for("reloaded .*rules.toml")
    path.write_text("")
    proxy.stderr.wait_for("rules.toml holds no rules")
    upstream.send(chat("b"))
    client.expect(chat("b"))


def switched(*cases):
    item = Struct("kind" / Byte, "body" / Switch(this.kind, dict(enumerate(cases, 1))))
    return define({"m": Struct("items" / PrefixedArray(Byte, item))})


def inside(field):
    return Struct("data" / field)


BYTES, TEXT = Prefixed(Byte, GreedyBytes), PascalString(Byte, "utf8")


@pytest.mark.parametrize(
    ("cases", "assignment", "sent", "received"),
    [
        ((inside(Byte), inside(BYTES)), "[kind=2].body.data=fine", b"\1a\2\2ok", b"\1a\2\4fine"),
        ((inside(Byte), inside(BYTES)), "[*].body.data=65", b"\1a\2\0", b"\1A\2\00265"),
        ((inside(Byte), inside(TEXT)), "[*].body.data=no", b"\1a\2\0", b"\1a\2\2no"),
        ((inside(Byte), inside(Int16ub)), "[*].body.data=256", b"\2\0\1" * 2, b"\2\1\0" * 2),
        ((Byte, TEXT), "[*].body=7", b"\1a\2\0", b"\1\7\2\0017"),
        ((TEXT, Flag), "[*].body=yes", b"\1\0\2\0", b"\1\3yes\2\1"),
        (
            (inside(inside(TEXT)), inside(inside(Byte))),
            "[*].body.data.data=7",
            b"\1\0\2\0",
            b"\1\0017\2\7",
        ),
    ],
)
def test_a_value_is_read_by_the_case_that_it_is_set_in(cases, assignment, sent, received):
    with Conversation(switched(*cases), options=Options(set=[f"m.items{assignment}"])) as talk:
        assert talk.from_client(b"\2" + sent).data == b"\2" + received


RUN = ("run", "tetrinet", "--listen", "0", "--to", "127.0.0.1:9")


@pytest.mark.parametrize(
    ("option", "value", "complaint"),
    [
        ("--set", "newgame.starting_levle=1", "did you mean 'starting_level'"),
        ("--set", "new_game.starting_level=1", "did you mean 'newgame'"),
        ("--set", "*.txet=1", "did you mean 'text'"),
        ("--set", "newgame.starting_level=0", "1 or more (to send it anyway, use --force"),
        ("--set", "newgame.starting_level=1.5", "should be integer"),
        ("--set", "newgame.starting_level", "SELECTOR=VALUE"),
        ("--set", "newgame=1", "newgame.starting_height=VALUE"),
        ("--set", "newgame.block_frequencies=line:50", "add up to 50"),
        ("--set", "newgame.block_frequencies=lien:100", "did you mean 'line'"),
        ("--set", "sb.special=nuke", "did you mean 'nuke_field'"),
        ("--set", "pline.text=€", "latin-1"),
        ("--set", "login.nickname=a b", "without ' '"),
        ("--set", "f.cells.x=1", "f.cells[*].x"),
        ("--drop", "clinet:pline", "did you mean 'client'"),
        ("--drop", "pline[text", "column 6"),
        ("--drop", "pline.text=hi", "[FIELD=VALUE]"),
        ("--drop", "pline.text", "a field that the message needs"),
        ("--drop", "sb[special=gravty]", "did you mean 'gravity'"),
        ("--rules", "absent.toml", "absent.toml: no such file"),
    ],
)
def test_a_wrong_option_is_refused_with_the_way_out(cli, option, value, complaint):
    assert complaint in cli.refuses(*RUN, option, value)


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        (
            '\n[[rule]]\nmatch = "f"\ndorp = true',
            "line 2: rule 1: unknown key 'dorp'; did you mean",
        ),
        ('[[rules]]\nmatch = "f"', "did you mean 'rule'"),
        ('[rule]\nmatch = "f"', "double brackets"),
        ("[[rule]]\nmatch = f", "line 2, column 9"),
        ("[[rule]]\ndrop = true", "needs a match"),
        ('[[rule]]\nmatch = "f"', "does nothing"),
        ('[[rule]]\nmatch = "f"\ndrop = "yes"', "true or false"),
        ('[[rule]]\nmatch = "f"\ndelay = 200', '"200ms"'),
        ('[[rule]]\nmatch = "f"\ndrop = true\nprobability = 10', "from 0 to 1"),
        ('[[rule]]\nmatch = "lvl"\nset = { levle = 1 }', "did you mean 'level'"),
        ('[[rule]]\nmatch = "f"\nfrom = "server."\ndrop = true', "from takes a sender"),
        ('[[rule]]\nmatch = "f"\ndrop = true\nDrop = false', "drop twice"),
        (RULES.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_wrong_rules_file_is_refused_with_the_place(cli, saved, complaint):
    cli.write("rules.toml", saved)
    assert complaint in cli.refuses(*RUN, "--rules", "rules.toml")


def test_a_list_that_would_take_minutes_in_quadratic_time_is_edited_and_thinned():
    def line(items):
        return json.dumps({"type": "m", "items": items}, separators=(",", ":")).encode() + b"\n"

    count = 100_000
    options = Options(set=["m.items[k=0].k=2"], drop=["m.items[k=1]"])
    with Conversation("lines", options=options) as talk:
        edited = talk.from_client(line([{"k": 0}, {"k": 1}] * (count // 2)))
    assert edited.data == line([{"k": 2}] * (count // 2))
