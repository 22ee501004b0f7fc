import pytest

from midwire import EncodeError, Options, load_protocol
from midwire.testing import Conversation


def test_edits_keep_the_rest_of_each_line(cli, peers):
    server = peers.server()
    edits = "--set", "*.price=10", "--set", "text[text~old].text=new", "--drop", "spam"
    proxy = cli.proxy("lines", server.port, *edits, "--format", "json")
    client, upstream = server.meet(proxy)
    quote = b'{"type": "quote", "id": 12345678901234567890123, "price": %d, "token": "s3cret"}\r\n'
    client.send(quote % 995 + b'{"type":"spam"}\nold \xff\r\n\n\xff\xfe\n[1]\n{"a":\nno end')
    client.half_close()
    assert upstream.read_all() == quote % 10 + b'new\r\n\n\xff\xfe\n[1]\n{"a":\nno end'
    seen = proxy.stop().messages()
    assert [each["name"] for each in seen] == ["quote", "spam", *["text"] * 5, "partial"]
    assert seen[0]["fields"]["id"] == 12345678901234567890123
    assert seen[0]["fields"]["token"] == "<hidden>"
    assert seen[5]["fields"] == {"text": "[1]"}
    assert seen[6]["notes"] == ["not JSON, byte 5: expecting value"]


@pytest.mark.parametrize(
    ("line", "name_key", "name"),
    [
        (b'{"data":{"type":"inner"},"event":"outer"}', None, "outer"),
        (b'\xef\xbb\xbf {"op":7}', None, "7"),
        (b'{"type":"a","verb":"b"}', "verb", "b"),
        (b'{"type":"a"}', "verb", "object"),
        (b'{"head":{"verb":"b"}}', "head.verb", "b"),
        (b'{"type":"\\u001b[2J"}', None, "object"),
        (b'{"type":"%s"}' % (b"x" * 65), None, "object"),
        (b'{"type":["a"]}', None, "object"),
        (b"{}", None, "object"),
    ],
)
def test_names(line, name_key, name):
    message = Conversation("lines", options=Options(name_key=name_key)).from_client(line + b"\n")
    assert (message.name, message.error) == (name, None)


def test_a_line_past_the_nesting_limit_is_flagged():
    message = Conversation("lines").from_client(b'{"a":' + b"[" * 999 + b"]" * 999 + b"}\n")
    assert "128 deep" in str(message.error)


def test_new_messages_are_written_as_the_connection_writes_its_own():
    talk = Conversation("lines")
    assert talk.from_client("chat", to=1).data == b'{"type":"chat","to":1}\n'
    talk.from_server(b'{"op":1}\r\n')
    assert talk.from_server("2", d=None).data == b'{"op":2,"d":null}\r\n'
    assert talk.from_server("object", a=1).data == b'{"a":1}\r\n'
    assert talk.from_server("text", text="").data == b"\r\n"
    nested = Conversation("lines", options=Options(name_key="head.verb"))
    assert nested.from_client("go").data == b'{"head":{"verb":"go"}}\n'
    assert (
        load_protocol("lines").type_named("go", "client").grammar.encode({}) == b'{"type":"go"}\n'
    )


def test_only_force_makes_two_lines_of_one():
    grammar = Conversation("lines").from_client(b"a\n").type.grammar
    with pytest.raises(EncodeError, match="line feed"):
        grammar.encode({"text": "a\nb"})
    assert grammar.encode({"text": "a\nb"}, force=True) == b"a\nb\n"
