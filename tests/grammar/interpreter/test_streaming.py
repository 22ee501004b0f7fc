"""Nothing waits for bytes that could no longer match."""

import pytest
from construct import *  # noqa: F403

from midwire.errors import FramingError
from tests.grammar.interpreter.support import cut

# ruff: noqa: F405

HELLO = Const(b"HELLO123")
LONG = {
    "bytes": HELLO,
    "integer": Const(0x50493030_30303030, Long),
    "text": Const("PICTURE", CString("ascii")),
    "padded text": Const("PICTURE", PaddedString(16, "ascii")),
    "counted text": Const("HELLO", PascalString(Byte, "ascii")),
    "after a field": Struct(Short, HELLO),
    "one of": OneOf(Bytes(8), [b"HELLO123", b"PIPELINE"]),
    "mapping": Mapping(Bytes(8), {"hello": b"HELLO123"}),
    "array": Array(4, Struct(Const(b"P"), Byte)),
    "fixed size": FixedSized(64, HELLO),
    "padded": Padded(64, HELLO),
    "prefixed": Prefixed(Byte, HELLO),
    "terminated": NullTerminated(Struct(HELLO, GreedyBytes)),
    "bits": BitStruct(Const(4, Nibble), BitsInteger(60)),
    "raw copy": RawCopy(HELLO),
    "peek": Struct("p" / Peek(HELLO), Check(this.p), Bytes(8)),
}


@pytest.mark.parametrize("name", LONG)
def test_a_short_message_is_not_held_for_a_longer_one_that_it_rules_out(name):
    assert cut(Select(LONG[name], Const(b"PING")), b"PING") == 4


def test_postgresql_sync_is_not_taken_for_the_start_of_a_startup_message():
    startup = Prefixed(Int32ub, Struct(Const(3 << 16, Int32ub), GreedyBytes), includelength=True)
    assert cut(Select(startup, Struct(Const(b"S"), Int32ub)), b"S\0\0\0\4") == 5


def test_a_longer_message_that_may_yet_match_is_waited_for():
    assert cut(Select(HELLO, Const(b"HE")), b"HELLO") is None


def test_a_constant_with_other_spellings_is_not_ruled_out_by_one():
    assert cut(Const(1, VarInt), b"\x81\0") == 2


def test_a_wrong_magic_number_fails_at_its_first_byte():
    with pytest.raises(FramingError):
        cut(Struct(HELLO, Byte), b"X")


def test_a_list_that_a_stop_ends_tells_its_own_end():
    field = GreedyRange(FocusedSeq("x", "x" / Byte, StopIf(this.x == 0)))
    assert cut(field, b"ab\0cd") == 3
