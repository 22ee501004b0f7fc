import json

import pytest

from tests.support.tetrinet import LOGIN, newgame

PASTED = newgame(3).decode("latin-1")


def decoded(cli, input, *options):
    lines = cli("decode", "tetrinet", *options, "--format", "json", input=input).stdout
    return [json.loads(line) for line in lines.splitlines()]


@pytest.mark.parametrize(
    ("input", "options"),
    [
        (newgame(3), ()),
        (newgame(3) + b"\n", ("-", "--from", "server")),
        (PASTED, ()),
        (PASTED + "\n", ()),
        (PASTED[:-1], ()),
        (f"\ufeff\r\n  {PASTED[:-1]} \t \r\n\r\n", ()),
        (PASTED[8:-1], ()),
        (newgame(3, gap="").decode("latin-1"), ()),
        (newgame(3).hex(), ("--hex",)),
        (newgame(3).hex("\n", 16).upper() + "\r\n", ("--hex",)),
        (newgame(3).hex(":"), ("--hex",)),
        (newgame(3)[:-1].hex(), ("--hex",)),
        (", ".join(map("{:#04x}".format, newgame(3))), ("--hex",)),
    ],
)
def test_a_rules_string_however_it_is_given(cli, input, options):
    (message,) = decoded(cli, input, *options)
    assert (message["from"], message["name"]) == ("server", "newgame")
    assert message["fields"]["starting_level"] == 3


@pytest.mark.parametrize(
    ("hex", "count"), [("45 81a7636f6d\n6d616e64a36e6577", 1), ("b00b\nb00b", 2)]
)
def test_lines_of_hex_are_packets_unless_they_are_one_wrapped(cli, hex, count):
    lines = cli("decode", "ribbon", "--hex", input=hex).stdout.splitlines()
    assert len(lines) == count and not any("undecodable" in line for line in lines)


def test_hex_without_its_option_gets_a_hint(cli):
    assert "add --hex" in cli("decode", "ribbon", input="b0 0b\n").stderr


def test_the_sender_is_guessed(cli):
    (message,) = decoded(cli, LOGIN)
    assert (message["from"], message["fields"]["nickname"]) == ("client", "alice")


def test_a_file_of_several_messages_with_a_cut_end(cli):
    cli.write("stream.bin", b"endgame\xfflvl 1 x\xffpline 1 hal")
    names = [(each["name"], "error" in each) for each in decoded(cli, "", "stream.bin")]
    assert names == [("endgame", False), ("lvl", True), ("partial", True)]


@pytest.mark.parametrize(
    ("arguments", "input", "complaint"),
    [
        (["tetrinet", "--hex"], "66\n2g", "line 2: 'g' is not a hex digit"),
        (["tetrinet", "--hex"], "662", "odd number"),
        (["tetrinet"], "", "is empty"),
        (["tetrinet", "absent.bin"], "", "No such file"),
        (["tetrnet"], "", "did you mean 'tetrinet'"),
        (["tetrinet", "--max-message-size", "4"], "endgame", "larger than 4 bytes"),
    ],
)
def test_mistakes(cli, arguments, input, complaint):
    assert complaint in cli.refuses("decode", *arguments, input=input)
