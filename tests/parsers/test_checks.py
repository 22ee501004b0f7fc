import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.parsers.checks import CHECKS

SPLICES = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8), st.binary(max_size=6)), max_size=3)


@pytest.mark.parametrize("name", CHECKS)
def test_damaged_samples(name):
    run, seeds = CHECKS[name]

    @settings(max_examples=60)
    @given(st.sampled_from(seeds()), SPLICES)
    def check(data, splices):
        for place, removed, inserted in splices:
            start = int(place * len(data))
            data = data[:start] + inserted + data[start + removed :]
        run(data)

    check()
