from midwire.fuzzing.generate.letters import Standouts


def standouts_of(counts):
    standouts = Standouts()
    for letter, each in counts.items():
        standouts.add(letter, bytes(each))
    return standouts


def test_one_more_turn_of_a_loop_stands_out_and_a_class_of_letters_does_not():
    counts = {letter: [1, 5, 0] for letter in "abcd"} | {digit: [1, 5, 1] for digit in "123"}
    standouts = standouts_of(counts | {"k": [1, 6, 0], "K": [1, 6, 0]})
    assert standouts.best() == ["k"]
    assert standouts.recurs("k", bytes([1, 6, 0])) and not standouts.recurs("k", bytes([1, 5, 0]))
