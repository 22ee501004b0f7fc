"""Blame, against a model of a target that keeps its own time."""

from types import SimpleNamespace

import pytest
import trio

from midwire.fuzzing.execute.executor import Failure, Played
from midwire.fuzzing.triage.blame import find_culprit, nearest
from midwire.replay import Verdict
from tests.fuzzing.triage.steps import step, words

CASE_SECONDS = 0.001


class Model:
    """An executor whose target dies `delay` after it has heard all of `fatal`."""

    against_client, silences, answers = False, 0, True
    seed = SimpleNamespace(hang_up=step("bye"))

    def __init__(self, fatal, delay):
        self.fatal, self.delay, self.runs = set(fatal.split()), delay, 0

    def run(self, cases, gap):
        """When each case that was played ended, and when the target dies."""
        self.runs += 1
        heard, times, death = set(), [], float("inf")
        for case in cases:
            times.append(len(times) * (CASE_SECONDS + gap))
            heard.update(each.name for each in case)
            if self.fatal <= heard:
                death = min(death, times[-1] + self.delay)
            if death < times[-1] + CASE_SECONDS + gap:
                break
        return times, death

    async def restart(self):
        pass

    async def attempt(self, case, grace):
        _, death = self.run([case], 0)
        return Failure(Verdict("crash", "died"), [], death) if death <= grace else None

    async def rerun(self, suspects, gap, grace):
        times, death = self.run([each.case for each in suspects], gap)
        return [death - time for time in times] if death <= times[-1] + gap + grace else None


def blamed(model):
    cases = [(step(f"m{number}"),) for number in range(3000)]
    times, death = model.run(cases, 0)
    history = [Played(cases[number], number, time) for number, time in enumerate(times)]
    return trio.run(find_culprit, model, nearest(history, model), history, min(death, 3))


@pytest.mark.parametrize("delay", [0, 0.0015, 0.2, 1.5])
def test_the_cause_is_found_however_late_the_death(delay):
    blame = blamed(model := Model("m700", delay))
    assert (blame.number, words(blame.case)) == (700, "m700")
    assert blame.grace > delay and model.runs < 25


def test_cases_that_kill_only_together_become_one():
    blame = blamed(Model("m3 m40", 0))
    assert words(blame.case) == "m3 bye m40"
    assert blame.case[0].connection != blame.case[-1].connection


def test_a_death_that_nothing_reproduces_is_laid_to_no_case():
    assert blamed(Model("never", 0)) is None
