from hypothesis import given
from hypothesis import strategies as st

from midwire import ABSENT, differences, format_path, replaced, value_at, walk
from midwire.fields.paths import deep_copy
from tests.support.values import FIELDS, VALUES


def test_differences_are_those_of_the_wire():
    old, new = {"a": 1, "b": 1, "c": 0.0, "d": 1}, {"a": True, "b": 1.0, "c": -0.0, "e": 1}
    assert [path for path, _, _ in differences(old, new)] == [
        ("a",),
        ("b",),
        ("c",),
        ("d",),
        ("e",),
    ]


def test_removed_elements_are_told_one_by_one():
    assert differences([1, 2, 3, 4], [1, 3]) == [((1,), 2, ABSENT), ((3,), 4, ABSENT)]


def test_a_path_is_spelled_as_a_selector():
    assert format_path(("data", "frames", 0, "a.b")) == 'data.frames[0]."a.b"'


@given(FIELDS)
def test_a_copy_has_no_differences(fields):
    assert differences(fields, deep_copy(fields)) == []


@given(FIELDS.filter(bool), VALUES, st.data())
def test_replacing_changes_one_place_and_leaves_the_original(fields, value, data):
    before = deep_copy(fields)
    path, _ = data.draw(st.sampled_from(list(walk(fields))))
    edited = replaced(fields, path, value)
    assert value_at(edited, path) is value
    assert all(place[: len(path)] == path for place, _, _ in differences(fields, edited))
    assert differences(fields, before) == []
