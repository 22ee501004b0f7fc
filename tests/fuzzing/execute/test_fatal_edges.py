from midwire.fuzzing.coverage import Reach
from midwire.fuzzing.execute.fatal_edges import FatalEdges, edges_in
from midwire.replay import Verdict


def trace(*edges):
    return sum(1 << 8 * edge for edge in edges)


def test_fatal_edges_narrow_while_shrinking_and_tell_bugs_apart():
    (reach := Reach()).add_recording(trace(0, 1))
    fatal = FatalEdges(reach)
    assert fatal.stack_for(trace(0, 1)) == ()
    fatal.follow(first := fatal.stack_for(trace(0, 2, 3, 9)))
    assert fatal.stack_for(trace(1, 3, 9)) == first != fatal.stack_for(trace(4, 9))
    narrowed = fatal.narrowed(Verdict("crash", "", stack=first)).stack
    assert edges_in(narrowed) == {3, 9}
    fatal.follow(())
    fatal.learn(narrowed)
    assert fatal.stack_for(trace(0, 3, 9)) == narrowed != fatal.stack_for(trace(3, 4, 9))


def test_a_loop_is_known_by_most_of_its_edges():
    fatal = FatalEdges(Reach())
    fatal.learn(loop := fatal.stack_for_loop(trace(*range(10))))
    assert fatal.stack_for_loop(trace(*range(1, 11))) == loop
    assert not fatal.knows(fatal.stack_for_loop(trace(*range(5, 15))))
