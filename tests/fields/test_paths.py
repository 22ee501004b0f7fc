from hypothesis import given
from hypothesis import strategies as st

from midwire import ABSENT, differences, format_path, replaced, value_at, walk
from midwire.fields.paths import deep_copy, replaced_all, same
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


def test_many_edits_refer_to_the_places_before_any_removal():
    fields = {"a": [0, 1, 2, {"b": 3, "c": 4}], "d": [5]}
    edits = [(("a", 0), ABSENT), (("a", 1), 9), (("a", 2), ABSENT), (("a", 3, "b"), ABSENT)]
    edited = replaced_all(fields, [*edits, (("e",), 6)])
    assert edited == {"a": [9, {"c": 4}], "d": [5], "e": 6}
    assert edited["d"] is fields["d"]
    assert fields == {"a": [0, 1, 2, {"b": 3, "c": 4}], "d": [5]}


def test_an_edit_inside_a_replaced_place_has_no_effect():
    assert replaced_all({"a": [0]}, [(("a",), "*"), (("a", 0), 1)]) == {"a": "*"}


def test_a_series_of_edits_copies_each_list_once():
    fields, copies, lists = {"a": [0, 0, 0]}, {}, set()
    edited = fields
    for index in range(3):
        edited = replaced(edited, ("a", index), index + 1, copies)
        lists.add(id(edited["a"]))
    assert (fields, edited, len(lists)) == ({"a": [0, 0, 0]}, {"a": [1, 2, 3]}, 1)


@given(FIELDS, VALUES)
def test_edits_at_once_equal_edits_one_by_one(fields, value):
    leaves = [path for path, old in walk(fields) if not isinstance(old, dict | list)]
    edits = [(path, ABSENT if count % 2 else value) for count, path in enumerate(leaves)]
    expected = fields
    for path, new in reversed(edits):
        expected = replaced(expected, path, new)
    assert same(replaced_all(fields, edits), expected)
