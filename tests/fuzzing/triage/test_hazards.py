from midwire.fuzzing.generate.case import summarize
from midwire.fuzzing.triage.hazards import Hazards
from tests.fuzzing.triage.steps import case, step, words


def knowing(pattern, *, failed=None, survived=(), recording="login start pause stop"):
    hazards = Hazards(summarize(case(recording)), {"login", "start", "stop", "who"})
    learn(hazards, pattern, failed or pattern, survived)
    return hazards


def learn(hazards, pattern, failed, survived=()):
    survivors = [summarize(case(each)) for each in survived]
    hazards.learn(summarize(case(pattern)), summarize(case(failed)), survivors)


def avoided(hazards, text):
    return words(hazards.avoided(case(text), is_deterministic=True))


def test_a_message_goes_only_where_it_is_fatal():
    hazards = knowing("login pause")
    assert avoided(hazards, "login chat pause start pause") == "login chat start pause"


def test_another_failure_adds_its_state():
    hazards = knowing("login pause")
    assert avoided(hazards, "login start stop pause") == "login start stop pause"
    learn(hazards, "login pause", "login start pause stop pause", ["login start pause"])
    assert avoided(hazards, "login start pause stop pause") == "login start pause stop"


def test_a_pivot_after_which_it_was_both_fatal_and_survived_counts_no_longer():
    hazards = knowing("login pause", failed="login who pause", survived=["login start who pause"])
    assert avoided(hazards, "login who pause") == "login who"
    assert avoided(hazards, "login start who pause") == "login start who pause"


def test_what_the_recording_does_is_never_left_out():
    assert avoided(knowing("login start pause"), "login start pause") == "login start pause"


def test_after_a_damaged_pivot_only_a_havoc_case_goes_without_it():
    hazards, doubtful = (
        knowing("login pause"),
        (step("login"), step("start", value=9), step("pause")),
    )
    assert hazards.avoided(doubtful, is_deterministic=True) == doubtful
    assert hazards.avoided(doubtful, is_deterministic=False) == doubtful[:2]
