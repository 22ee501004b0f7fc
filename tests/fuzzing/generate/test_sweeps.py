"""Sweeps, with a function in the target's place."""

import itertools
import random

from midwire import Pipeline, load_protocol
from midwire.fuzzing.generate.recording import Recording
from midwire.fuzzing.generate.seed import Seed
from midwire.fuzzing.generate.sweeps import Sweeps
from midwire.fuzzing.mutate.dictionary import Dictionary


def swept(recorded, edited=None, counts_of=lambda text: b""):
    """The lines that the sweeps of one step send, in their order."""
    pipeline = Pipeline(load_protocol("lines"))
    message = pipeline.new_connection().read("client", "binary", recorded + b"\n", 0)
    seed = Seed([Recording([message], "client")], "client", pipeline)
    step = seed.steps[0].with_value(("text",), edited) if edited else seed.steps[0]
    sweeps = Sweeps(seed, Dictionary(), random.Random(1), (0, 1))
    sweeps.add((step,), 0, ())
    while case := sweeps.next_case():
        texts = [each.shown["text"] for each in case]
        sweeps.note_counts(case, counts_of(texts[-1]))
        yield from texts


def test_a_prefix_that_one_loop_checks_is_spelled_out():
    def turns(text):
        return bytes([1, sum(text.startswith("OPEN k7QQ#z0"[:end]) for end in range(13))])

    assert "OPEN k7QQ#z0" in swept(b"OPEN a", counts_of=turns)


def test_the_next_letter_is_sought_after_an_edit_that_got_several_right():
    assert "OPEN FuZ9!" in itertools.islice(swept(b"OPEN a", "OPEN FuZ9"), 2000)


def test_a_new_command_is_given_arguments_of_each_kind():
    assert {"SWAP 1 1", "SWAP a 1 1"} <= set(itertools.islice(swept(b"LIST", "SWAP"), 1000))
