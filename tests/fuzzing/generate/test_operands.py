import pytest

from midwire.fuzzing.coverage import Comparison
from midwire.fuzzing.generate.operands import Operands
from midwire.fuzzing.generate.slots import Slot


@pytest.mark.parametrize(
    ("word", "comparison", "wanted"),
    [
        ("12", Comparison(12, 70000, 4), 70000),
        ("0x1f", Comparison(0xC0FFEE, 0x1F, 4), b"0xc0ffee"),
        ("name", Comparison(0, 70000, 4), 70000),
        ("", Comparison(b"", b"ALL", 0), b"ALL"),
        ("", Comparison(0, int.from_bytes(b"ARCHIVE", "little"), 8), b"ARCHIVE"),
    ],
)
def test_the_other_side_of_a_comparison_is_wanted(word, comparison, wanted):
    assert wanted in Operands([comparison]).wanted(Slot(("text",), word, 0, len(word)))
