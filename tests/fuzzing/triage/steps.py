"""Cases made of words, for tests that need no process."""

from midwire import Pipeline, load_protocol
from midwire.fuzzing import Kind, Mutation
from midwire.fuzzing.generate.case import Step

_CONNECTION = Pipeline(load_protocol("lines")).new_connection()


def step(word, position=None, *, value=None):
    """With `value`, a malformed one."""
    message = _CONNECTION.read("client", "binary", b'{"type":"%s","n":1}\n' % word.encode(), 0)
    mutations = () if value is None else (too_large(value),)
    return Step(message, 1, position, mutations)


def too_large(value):
    return Mutation(Kind.ABOVE, 0, ("n",), value)


def case(words):
    return tuple(step(word, position) for position, word in enumerate(words.split()))


def words(case):
    return " ".join(each.name for each in case)
