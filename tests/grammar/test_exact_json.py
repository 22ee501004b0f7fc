import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midwire import ABSENT, DecodeError, EncodeError, differences, replaced, value_at, walk
from midwire.grammar.exact_json import MAX_DEPTH, decode, encode, spans

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=4)
    ),
    max_leaves=10,
)
styles = st.sampled_from(
    [
        {},
        {"indent": 2},
        {"separators": (",", ":")},
        {"ensure_ascii": False, "separators": (" ,", "\t: ")},
    ]
)


@given(values, values, styles)
def test_any_value_builds_over_any_original(old, new, style):
    original = json.dumps(old, **style).encode() + b"\r\n"
    assert encode(decode(original), original) == original
    built = encode(new, original)
    assert not differences(decode(built), new)
    assert built.endswith(b"\r\n")


@given(values, styles, st.data())
def test_an_edit_changes_its_own_span_alone(value, style, data):
    original = json.dumps([value], **style).encode()
    found = spans(original)
    assert [span.path for span in found] == [path for path, _ in walk([value])]
    path, start, end = data.draw(st.sampled_from(found))
    assert not differences(decode(original[start:end]), value_at([value], path))
    built = encode(replaced(decode(original), path, "edited"), original)
    assert built == original[:start] + b'"edited"' + original[end:]


@given(st.text('{}[]",:\\ a1-e.\n\xe9', max_size=20))
def test_it_agrees_with_the_standard_library_on_what_is_json(text):
    spans(text.encode())
    try:
        expected = json.loads(text, strict=False)
    except ValueError:
        with pytest.raises(DecodeError):
            decode(text.encode())
    else:
        assert decode(text.encode()) == expected


@given(st.from_regex(r"-?[1-9][0-9]{0,30}(\.[0-9]{1,30})?(e-?[0-9]{1,3})?", fullmatch=True))
def test_it_agrees_with_the_standard_library_on_numbers(text):
    assert not differences(decode(text.encode()), json.loads(text))


def test_odd_spellings_survive_beside_an_edit():
    original = (
        b'\xef\xbb\xbf { "a" :1E3,"a":-0.0,\t"big":123456789012345678901234567890, "far":1e999,'
        b'"s":"\\u00e9\\/\\ud800 \xff","fine":0.10000000000000000001, "x" : 1 }\r\n'
    )
    assert encode(decode(original) | {"x": 2}, original) == original.replace(b": 1 }", b": 2 }")


@pytest.mark.parametrize(
    ("original", "path", "new", "expected"),
    [
        (b'{"a":1,"b":1.0,"a":2}', ("a",), 3, b'{"a":3,"b":1.0,"a":3}'),
        (b'{"a":1,"\\u0061":2}', ("a",), 3, b'{"a":3,"\\u0061":3}'),
        (b'{"a":{"b":1},"a":{"b":2}}', ("a", "b"), 3, b'{"a":{"b":3},"a":{"b":3}}'),
        (b'{"a":1,"b":[{"a":2}]}', ("a",), 3, b'{"a":3,"b":[{"a":2}]}'),
        (b'{"a":1,"b":1e0,"a":2}', ("a",), ABSENT, b'{"b":1e0}'),
        (b'{ "a": 1e0 }', ("b",), [1, 2], b'{ "a": 1e0, "b": [1, 2] }'),
        (b"[1e0, 2e0,3e0]", (1,), ABSENT, b"[1e0,3e0]"),
        (b"[ 1e0, 2e0 ]", (0,), ABSENT, b"[ 2e0 ]"),
        (b"[[1e0,2e0]]", (0,), [1.0, 5, 2.0], b"[[1e0,5,2e0]]"),
        (b"[1]", (0,), True, b"[true]"),
        (b'["\\u00e9",1]', (1,), "\xe9", b'["\\u00e9","\\u00e9"]'),
        (b'["a"]', (0,), "\xe9\ud800\udcff\n", b'["\xc3\xa9\\ud800\\udcff\\n"]'),
        (b'["\xff"]', (0,), "\udcff!", b'["\xff!"]'),
    ],
)
def test_edits(original, path, new, expected):
    assert encode(replaced(decode(original), path, new), original) == expected


def test_faults_have_a_byte_offset_and_earlier_spans():
    data = '{"\xe9": 1, "b": nope}'.encode()
    with pytest.raises(DecodeError, match="byte 15"):
        decode(data)
    assert spans(data) == [(("\xe9",), 7, 8)]


def test_limits():
    decode(b"[" * MAX_DEPTH + b"]" * MAX_DEPTH)
    decode(json.dumps(["[" * 500, [[]] * 500]).encode())
    for too_much in b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1), b"[" * 10**6, b"9" * 5000:
        with pytest.raises(DecodeError, match="at most"):
            decode(too_much)


def test_force_builds_what_json_lacks():
    deep = []
    for _ in range(5000):
        deep = [deep]
    assert encode(deep) == b"[" * 5001 + b"]" * 5001
    assert encode(10**5000) == b"1" + b"0" * 5000
    for value, forced in [(b"\xff", b'"\xff"'), ({1: 2}, b'{"1":2}'), ({3}, b'"{3}"')]:
        with pytest.raises(EncodeError):
            encode(value)
        assert encode(value, force=True) == forced
