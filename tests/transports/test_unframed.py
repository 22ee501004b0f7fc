from hypothesis import given
from hypothesis import strategies as st

from midwire.transports.unframed import Unframed


@given(st.lists(st.text("ab", min_size=1, max_size=5)), st.text("ab", min_size=1, max_size=4))
def test_replacing_in_each_message_is_replacing_in_the_stream(reads, pattern):
    reads, pattern = [each.encode() for each in reads], pattern.encode()
    layer = Unframed(lambda: [pattern])
    packets = [packet for data in reads for packet in layer.feed(data)] + layer.finish()
    replaced = b"".join(data.replace(pattern, b"X") for _, data in packets)
    assert replaced == b"".join(reads).replace(pattern, b"X")


def test_nothing_is_held_without_a_pattern():
    assert Unframed(tuple).feed(b"lev") == [("binary", b"lev")]


def test_a_pattern_that_is_completed_after_its_start_was_released_is_told_of():
    layer = Unframed(lambda: [b"lever"])
    for rest, kinds in (
        ([b"er"], ["error", "binary"]),
        ([b"e", b"r"], ["binary", "error", "binary"]),
        ([b"y"], ["binary"]),
    ):
        assert layer.feed(b"a lev") == [("binary", b"a ")]
        layer.release()
        assert layer.feed(b"") == [("binary", b"lev")]
        assert [kind for data in rest for kind, _ in layer.feed(data)] == kinds
        layer.finish()


def test_a_split_pattern_is_replaced_and_a_prompt_does_not_hang(cli, peers):
    server = peers.server()
    rules = cli.write("r.toml", '[[rule]]\nmatch = "*"\nreplace = { "level=1" = "level=9" }')
    proxy = cli.proxy("raw", server.port, "--rules", rules)
    client, upstream = server.meet(proxy)
    client.send(b"level=1 lev")
    upstream.expect(b"level=9 ")
    client.send(b"el=1 your level")
    assert upstream.read(18) == b"level=9 your level"
    client.send(b"=1")
    upstream.expect(b"=1")
    assert proxy.stderr.wait_for("a pattern to replace was missed")
