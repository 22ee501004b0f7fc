import random

import trio

from midwire.fuzzing.triage.shrinking import Shrinker, fewest
from tests.fuzzing.triage.steps import case, step, too_large, words


def shrunk(start, dies, *, has_stack=True):
    async def fails(candidate):
        return dies(candidate)

    async def every_pass():
        await shrinker.mend_steps()
        await shrinker.drop_malformed_steps()
        await shrinker.guess_steps(lambda step: False)
        await shrinker.drop_runs()
        await shrinker.drop_mutations()
        await shrinker.drop_first_step()
        await shrinker.lower_values(lambda step: [too_large(n) for n in (1000, 7, 100)])

    shrinker = Shrinker(start, fails, has_stack=has_stack)
    trio.run(every_pass)
    assert dies(shrinker.case)
    return shrinker.case


def values(case):
    return [each.value for step in case for each in step.mutations]


def test_only_the_needed_steps_and_the_smallest_value_are_left():
    start = (*case("login chat start chat"), step("chat", value=5), step("hit", value=5000))

    def dies(case):
        return (
            "start" in words(case) and case[-1].name == "hit" and max([0, *values(case[-1:])]) > 50
        )

    found = shrunk(start, dies)
    assert (words(found), values(found)) == ("start hit", [100])


def test_a_mutation_that_plays_no_part_goes():
    found = shrunk((*case("login chat"), step("pause", value=9)), lambda c: "pause" in words(c))
    assert (words(found), values(found)) == ("pause", [])


def test_a_damaged_step_that_was_only_ignored_goes():
    start = (step("login", 0), step("start", 1, value=9), step("pause", 2))

    def dies(case):
        return words([each for each in case if not each.mutations]) == "login pause"

    assert words(shrunk(start, dies)) == "login pause"


def test_without_a_stack_it_does_not_slip_into_another_bug():
    start = (*case("login chat start"), step("hit", value=1000))

    def dies(case):
        is_early = "hit" in words(case) and "start" not in words(case)
        return is_early or 1000 in values(case)

    found = shrunk(start, dies, has_stack=False)
    assert (words(found), values(found)) == ("login start hit", [1000])


def test_fewest_leaves_exactly_what_is_needed():
    rng = random.Random(1)
    for _ in range(100):
        items = range(rng.randint(1, 40))
        needed = set(rng.sample(items, rng.randint(1, min(4, len(items)))))

        async def fails(some, needed=needed):
            return needed <= set(some)

        assert trio.run(fewest, items, fails) == tuple(sorted(needed))
