"""A secret reaches the peer whole, and the page learns nothing of it."""

import tomllib
import urllib.request

import pytest

from midwire import Pipeline, load_protocol
from midwire.capture import missing_secrets, open_capture
from midwire_plugins.inspector.rules import Rules
from midwire_plugins.override import Override
from tests.support.inspector import Refusal
from tests.support.tetrinet import chat

# Short, as a longer one is also hidden wherever it is seen again.
LOGIN = b'{"type":"login","user":"bob","password":"zq7x","otp":918273,"keys":[{"token":"wv5"},1]}\n'


def assert_unheard(text):
    for secret in "zq7x", "wv5", ":918273", " 918273", '"918273':
        assert secret not in text and secret.encode().hex() not in text


def test_neither_a_filter_nor_an_intercept_nor_a_rule_is_an_oracle(inspect):
    run = inspect("lines")
    talk = run.talk()
    talk.intercept(text="login[password~zq], login[otp>5]")
    talk.add_fault(match="login[password~zq]", action="drop", setting="", probability="")
    run.client.send(LOGIN)
    run.server.expect(LOGIN)
    talk.add_fault(match="login[password!=zq7x]", action="drop", setting="", probability="")
    run.client.send(LOGIN + b"next\n")
    run.server.expect(b"next\n")
    talk.wait_for_total(2)
    assert talk.rows("login[user=bob]") and talk.rows(text="BOB")
    for selector in "login[password=zq7x]", "login[password~q]", "login[otp>5]":
        assert not talk.rows(selector)
    assert talk.rows("login[password!=zq7x]")
    assert not talk.rows(text="zq7")
    assert_unheard(talk.heard)


def test_edits_leave_secrets_whole(inspect):
    run = inspect("lines")
    talk = run.talk()
    talk.intercept(text="login")

    def sent_after(edit):
        run.client.send(LOGIN)
        edit(bytes.fromhex(talk.next_held()["hex"]))
        talk.forward()
        return run.server.read_until(b"\n")

    def as_json(old, new):
        return lambda _: talk.set_field(path="", text=talk.spell_field(path="").replace(old, new))

    def as_bytes(old, new):
        return lambda shown: talk.set_bytes(hex=shown.replace(old, new).hex())

    for edit in (
        lambda _: talk.set_field(path="user", text="alice"),
        as_json("bob", "alice"),
        as_bytes(b"bob", b"alice"),
    ):
        assert sent_after(edit) == LOGIN.replace(b"bob", b"alice")
    assert sent_after(lambda _: talk.remove_field(path="keys[1]")) == LOGIN.replace(b",1]", b"]")
    new_password = sent_after(lambda _: talk.set_field(path="password", text="new"))
    assert new_password == LOGIN.replace(b"zq7x", b"new")

    run.client.send(LOGIN)
    shown = bytes.fromhex(talk.next_held()["hex"])
    for harm in (
        as_json("password", "colour"),
        as_bytes(b"password", b"colour"),
        as_bytes(b'"****"', b'"**"'),
        as_bytes(b"}\n", b"\n"),
    ):
        with pytest.raises(Refusal):
            harm(shown)
    talk.forward()
    run.server.expect(LOGIN)
    assert_unheard(talk.heard)


def test_text_around_a_secret_can_be_edited(inspect):
    run = inspect("tetrinet")
    talk = run.talk()
    talk.intercept(text="pline")
    run.client.send(chat("/op zq7x"))
    talk.next_held()
    with pytest.raises(Refusal, match="uncover"):
        talk.set_field(path="text", text="say ****")
    with pytest.raises(Refusal, match="uncover"):
        talk.set_bytes(hex=chat("say ****").hex())
    with pytest.raises(Refusal, match="damage"):
        talk.set_field(path="text", text="/op ***")
    talk.set_field(path="text", text="/admin ****")
    talk.set_bytes(hex=chat("/admin ****", player=2).hex())
    talk.forward()
    run.server.expect(chat("/admin zq7x", player=2))
    talk.wait_for_total(2)
    talk.select(position=1)
    talk.open_copy(number=1)
    with pytest.raises(Refusal, match="the way that it went"):
        talk.send(conn=1, to="client")
    talk.send(conn=1, to="server")
    run.server.expect(chat("/admin zq7x", player=2))
    assert_unheard(talk.heard)


def test_rules_show_no_secret(inspect):
    run = inspect(
        "lines",
        *("--set", "login.password=zq7x", "--set", 'login.keys=[{"token":"wv5"}]'),
        *("--set", "login.user=carol", "--drop", "login[password=zq7x]"),
        *("--secret", "*.pin", "--set", "card.pin=918273", "--drop", "move[x=3]"),
    )
    talk = run.talk()
    talk.until(lambda state: len(state["rules"]) == 6)
    rules = tomllib.loads(talk.rules_toml())["rule"]
    assert rules[0] == {"match": "login", "set": {"password": "<hidden>"}}
    assert rules[2]["set"] == {"user": "carol"}
    assert rules[5] == {"match": "move[x=3]", "drop": True}
    assert_unheard(talk.heard)


def test_a_saved_capture_says_which_secrets_it_lacks(inspect, tmp_path):
    run = inspect("lines")
    run.client.send(LOGIN + b"plain\n")
    run.server.expect(LOGIN + b"plain\n")
    run.talk().wait_for_total(3)
    url = run.link.replace("/?", "/capture.jsonl?selector=login&")
    saved, _ = urllib.request.urlretrieve(url, tmp_path / "saved.jsonl")
    assert_unheard(saved.read_text())
    (login,) = open_capture(saved).messages()
    assert login.view["user"] == "bob"
    assert "login.password" in missing_secrets(login)


@pytest.mark.parametrize(
    ("protocol", "table", "is_secret"),
    [
        ("ribbon", {"match": "authorize", "set": {"data": {"token": "zq7x"}}}, True),
        ("ribbon", {"match": "*", "set": {"data.token": "zq7x"}}, True),
        ("ribbon", {"match": "authorize[data.token=zq7x]", "drop": True}, True),
        ("ribbon", {"match": "hello", "set": {"resume": "zq7x"}}, True),
        ("ribbon", {"match": "replay", "set": {"data.listenID": "zq7x"}}, False),
        ("lines", {"match": "*..colour|token", "set": {"": "zq7x"}}, True),
        ("lines", {"match": "*..colour", "set": {"": "zq7x"}}, False),
        ("tetrinet", {"match": "pline", "set": {"text": "/op zq7x"}}, True),
        ("tetrinet", {"match": "client:team", "set": {"name": "zq7x"}}, True),
        ("tetrinet", {"match": "pline[text=zq7x]", "set": {"text": "zq7x"}}, False),
        ("raw", {"match": "*", "replace": {"password=a": "password=zq7x"}}, True),
        ("raw", {"match": "*", "set": {"data": b"password=zq7x"}}, True),
        ("raw", {"match": "*", "replace": {"a": "zq7x"}}, False),
    ],
)
def test_each_protocol_says_what_its_rules_may_show(protocol, table, is_secret):
    pipeline = Pipeline(load_protocol(protocol))
    Override.of(pipeline).add(table)
    (rule,) = tomllib.loads(copied := Rules(pipeline).as_toml())["rule"]
    assert ("<hidden>" in copied, "zq7x" in copied) == (is_secret, not is_secret)
    assert is_secret or rule == table
