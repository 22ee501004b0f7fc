import tomllib

import pytest
import trio

from midwire import Pipeline, load_protocol
from midwire.grammar import OTHER_SIDE
from midwire_plugins.inspector.editor import Editor
from tests.support.inspector import Refusal
from tests.support.tetrinet import newgame


def test_copied_rules_do_the_same_from_a_file(inspect, cli):
    options = ["--set", "newgame.starting_level=9", "--set", "newgame.classic_mode=false"]
    options += ["--set", "newgame.block_frequencies=line:100", "--drop", "pline[text=a b]"]
    first = inspect("tetrinet", *options)
    cli.write("copied.toml", first.talk().rules_toml())
    for run in first, inspect("tetrinet", "--rules", "copied.toml"):
        run.server.send(b"pline 1 a b\xff" + newgame())
        run.client.expect(newgame(9, blocks="1" * 100, tail="1 0"))


def test_copied_rules_keep_their_types_where_the_grammar_gives_none(inspect, cli):
    first = inspect("lines", "--set", "t.a=12", "--set", "t.b=true", "--set", "t.c=null")
    cli.write("copied.toml", first.talk().rules_toml())
    for run in first, inspect("lines", "--rules", "copied.toml"):
        run.client.send(b'{"type":"t","a":"x","b":"x","c":1}\n{"type":"t","a":1.5,"b":false}\n')
        run.server.expect(b'{"type":"t","a":"12","b":"true","c":null}\n')
        run.server.expect(b'{"type":"t","a":12.0,"b":true}\n')


def test_a_copied_placeholder_is_never_sent(inspect, cli):
    copied = inspect("lines", "--set", "login.password=zq7x").talk().rules_toml()
    rules = cli.write("copied.toml", copied)
    complaint = cli.refuses("run", "lines", "--listen", 0, "--to", "127.0.0.1:9", "--rules", rules)
    assert "rule 1: <hidden> only stands for a secret" in complaint


def test_switching_a_stall_off_lets_its_messages_go(inspect):
    run = inspect("lines")
    talk = run.talk()
    with pytest.raises(Refusal, match="unit"):
        talk.add_fault(match="", action="delay", setting="200", probability="")
    talk.add_fault(match="", action="stall", setting="", probability="1")
    run.client.send(b"stuck\n")
    (rule,) = talk.until(lambda state: state["rules"] and state["rules"][0]["matched"])["rules"]
    talk.switch_rule(id=rule["id"], on=False)
    run.server.expect(b"stuck\n")
    talk.remove_rule(id=rule["id"])
    assert talk.rules_toml() == ""


def test_a_users_grammar_is_edited_with_its_lengths_put_right(inspect, pytestconfig):
    run = inspect(pytestconfig.rootpath / "docs/examples/mygame.py")
    talk = run.talk()
    talk.intercept(text="login")
    run.client.send(login := b"\0\x0a\1\3bob\4zq7x")
    assert b"zq7x" not in bytes.fromhex(talk.next_held()["hex"])
    with pytest.raises(Refusal, match="change a field first"):
        talk.rule_from_draft()
    talk.set_field(path="name", text="alice")
    talk.rule_from_draft()
    talk.forward()
    talk.intercept(text="")
    run.client.send(login)
    run.server.expect(b"\0\x0c\1\5alice\4zq7x" * 2)
    assert tomllib.loads(talk.rules_toml())["rule"][0]["set"] == {"name": "alice"}

    talk.open_new(name="move", conn=1, to="client")
    with pytest.raises(Refusal, match="-32768 to 32767"):
        talk.set_field(path="x", text="40000")
    talk.set_field(path="x", text="-2")
    talk.send(conn=1, to="client")
    run.client.expect(b"\0\6\3\xff\xfe\0\0\0")


@pytest.mark.parametrize("protocol", ["tetrinet", "ribbon"])
def test_every_known_message_can_be_composed(protocol):
    pipeline = Pipeline(load_protocol(protocol))
    pipeline.connections[1] = pipeline.new_connection()
    editor = Editor(pipeline, None, None)
    for type in pipeline.protocol.types:
        for sender in () if type.is_batch else type.senders:
            draft = trio.run(editor.open_new, type.name, 1, OTHER_SIDE[sender])
            assert not draft["error"], type.name
