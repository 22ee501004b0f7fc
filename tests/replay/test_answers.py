"""Pairing live answers with recorded ones, without sockets."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from midwire import Pipeline, load_protocol
from midwire.replay import Outcome
from midwire.replay.answers import MessageAnswers
from midwire.replay.byte_answers import ByteAnswers
from midwire.replay.comparator import Comparator


class Table:
    def __init__(self, protocol="lines", kind=MessageAnswers):
        self.connection = Pipeline(load_protocol(protocol)).new_connection()
        self.outcome = Outcome()
        self.answers = kind(Comparator(self.connection, 1, self.outcome, ()))

    def read(self, text):
        data = text if isinstance(text, bytes) else f"{text}\n".encode()
        return self.connection.read("server", "binary", data, 0)

    def round(self, recorded, live, early=()):
        """How many of `live` the player would have waited for."""
        answers, waited = self.answers, 0
        for each in early:
            answers.arrive(self.read(each))
        for each in recorded:
            answers.expect(self.read(each), 0, True)
        for each in live:
            waited += answers.patience(2, 0) is not None
            answers.arrive(self.read(each))
        answers.give_up("late")
        answers.next_round()
        return waited

    def kinds(self):
        self.answers.finish()
        return sorted(difference.kind for difference in self.outcome.differences)


@given(
    st.lists(st.sampled_from("abcd"), max_size=40).flatmap(
        lambda x: st.tuples(st.just(x), st.permutations(x))
    )
)
def test_answers_are_awaited_in_any_order_and_differ_in_another(both):
    table = Table()
    recorded, live = both
    assert table.round(recorded, live) == len(recorded)
    assert set(table.kinds()) == ({"reordered"} if recorded != live else set())


@given(st.permutations("abcde"), st.integers(0, 5))
def test_the_order_of_answers_that_come_early_counts_too(live, early):
    table = Table()
    table.round("abcde", live[early:], early=live[:early])
    assert set(table.kinds()) == ({"reordered"} if live != list("abcde") else set())


def test_one_answer_out_of_place_is_one_difference():
    for live in "dabc", "bcda":
        table = Table()
        table.round("abcd", live)
        assert table.kinds() == ["reordered"]


@given(st.lists(st.tuples(*[st.lists(st.sampled_from("abc"), max_size=4)] * 2), max_size=8))
def test_other_answers_are_always_a_difference(rounds):
    table = Table()
    for recorded, live in rounds:
        table.round(recorded, live)
    recorded, live = (sorted(each for both in rounds for each in both[side]) for side in (0, 1))
    assert table.kinds() or recorded == live


def test_extra_answers_do_not_stand_in_for_later_ones():
    table = Table()
    table.round("m", "mxy")
    assert table.round("a", "a") == table.round("b", "b") == 1
    assert table.kinds() == ["unexpected"] * 2


def test_a_straggler_that_stood_in_is_found_out():
    table = Table()
    table.round("a", "x")
    assert table.round("b", "ab") == 2
    assert table.kinds() == ["unexpected"]


def test_a_late_answer_is_missed_once():
    table = Table()
    table.round("a", "")
    assert table.round("b", "ab") == 2
    assert table.kinds() == ["missing"]


def test_answers_that_changed_places_across_a_question_differ():
    table = Table()
    table.round("b", "d")
    table.round("d", "b")
    assert table.kinds() == ["changed"] * 2


def test_an_answer_may_come_sooner_than_recorded():
    table = Table()
    table.round("a", "ab")
    assert table.round("bc", "", early="x") == 0
    assert table.kinds() == ["changed"]


@given(st.binary(min_size=1, max_size=30), st.data())
def test_a_raw_stream_is_the_same_however_it_is_cut(stream, data):
    def pieces():
        cuts = sorted({0, len(stream), *data.draw(st.sets(st.integers(0, len(stream))))})
        return [stream[start:end] for start, end in itertools.pairwise(cuts)]

    table, live = Table("raw", ByteAnswers), pieces()
    assert table.round(pieces(), live) == len(live)
    assert table.kinds() == []
