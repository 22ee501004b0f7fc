"""How far into a message the mutators reach, just below and just above."""

import json

import pytest

from midwire import Pipeline, load_protocol
from midwire.fuzzing import Kind, mutations_of

pytestmark = pytest.mark.parametrize("over", [0, 1], ids=["at", "over"])


def numbers_mutated(fields):
    connection = Pipeline(load_protocol("lines")).new_connection()
    message = connection.read("client", "binary", json.dumps(fields).encode() + b"\n", 0)
    return {each.path for each in mutations_of(message) if each.kind is Kind.WIDTH}


def test_depth(over):
    fields = 1
    for _ in range(12 + over):
        fields = {"a": fields}
    assert len(numbers_mutated(fields)) == 1 - over


def test_keys(over):
    assert len(numbers_mutated({f"field{number}": 1 for number in range(64 + over)})) == 64


def test_one_element_of_each_sort_among_the_first(over):
    found = numbers_mutated({"a": [1] * (255 + over) + [{"b": 1}]})
    assert found == {("a", 0), *[("a", 255, "b")] * (1 - over)}
