"""The map between a sender's ids and its peer's."""

from hypothesis import given
from hypothesis import strategies as st

from midwire.protocols.ribbon.renumbering import REMEMBERED_SHIFTS, IdMap


def test_the_example_at_the_head_of_the_module():
    ids = IdMap()
    for number in 1, 2, 3:
        ids.count(number, dropped=number == 2)
    assert ids.insert() == 3
    assert [ids.outgoing(number) for number in (1, 3, 4)] == [1, 2, 4]
    assert [list(ids.injected_before(number)) for number in (2, 3, 4)] == [[], [], [3]]


def test_a_dropped_repeat_or_stray_moves_nothing():
    ids = IdMap()
    for number, dropped in (1, False), (1, True), (99_999, True):
        ids.count(number, dropped)
    assert (ids.is_shifted, ids.highest) == (False, 1)


@given(st.lists(st.sampled_from(["pass", "drop", "inject"]), max_size=60))
def test_the_map_agrees_with_plain_counting(steps):
    ids, given_ids, issued = IdMap(), {}, 0
    for step in steps:
        issued += step != "drop"
        if step == "inject":
            assert ids.insert() == issued
        else:
            given_ids[number := len(given_ids) + 1] = (issued, step == "drop")
            ids.count(number, step == "drop")
    assert {n: (ids.outgoing(n), ids.was_dropped(n)) for n in given_ids} == given_ids
    for received in range(issued + 1):
        covered = [number for number, (sent, _) in given_ids.items() if sent <= received]
        assert ids.incoming(received) == max(covered, default=0)


def test_the_count_holds_when_old_drops_are_forgotten():
    ids, last = IdMap(), 2 * REMEMBERED_SHIFTS + 10
    for number in range(1, last + 1):
        ids.count(number, number % 2 == 1)
    assert (ids.outgoing(last), ids.incoming(last // 2 - 1)) == (last // 2, last - 1)
    assert ids.was_dropped(last - 3999) and not ids.was_dropped(1)
