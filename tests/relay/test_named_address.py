import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midwire import Address
from midwire.relay.named_address import NamedAddress

LOBBY = Address("lobby.test", 1000)


@pytest.mark.parametrize(
    ("value", "upstream", "rewritten"),
    [
        (7000, Address("lobby.test", 7000), 9),
        ("7000", Address("lobby.test", 7000), "9"),
        (b"7000\0", Address("lobby.test", 7000), b"9\0"),
        (":7000", Address("lobby.test", 7000), ":9"),
        ("Match.test:7000", Address("match.test", 7000), "proxy:9"),
        ("0.0.0.0:7000", Address("lobby.test", 7000), "proxy:9"),
        ("[::1]:7000\r", Address("::1", 7000), "proxy:9\r"),
        ("udp://a:7000", Address("a", 7000, "udp"), "udp://proxy:9"),
        ("wss://a/b?c=d#e", Address("a", 443, "wss", "/b?c=d"), "ws://proxy:9/b?c=d#e"),
        ("http://a?b", Address("a", 80, "ws", "/?b"), "http://proxy:9?b"),
        ("game://ann:pw@a:7000/x", Address("a", 7000, "", "/x"), "game://ann:pw@proxy:9/x"),
    ],
)
def test_only_the_place_is_rewritten(value, upstream, rewritten):
    named = NamedAddress.read(value)
    assert named.leads_to(LOBBY) == upstream
    assert named.spell("proxy", 9, secure=False) == rewritten


@pytest.mark.parametrize(
    "value",
    [True, 65536, -1, 1.5, [1], "a", "a:0", "a:70000", "game://a", "ws://a/b\r\nc: d", "\u0667"],
)
def test_what_is_no_address(value):
    assert NamedAddress.read(value) is None


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(["ws://", "a", ":", "80", "[::1]", "/", "?", "@", " "]), max_size=6)
)
def test_what_is_rewritten_names_the_proxy(pieces):
    if named := NamedAddress.read("".join(pieces)):
        again = NamedAddress.read(named.spell("::1", 9, secure=True))
        assert (again.port, again.host) == (9, "::1" if named.host else "")
        assert again.leads_to(LOBBY).target == named.leads_to(LOBBY).target
