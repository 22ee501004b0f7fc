"""Each secret goes back into the record that it came from, or the edit is refused."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midwire import HIDDEN, UsageError
from midwire_plugins.inspector.restoring import restored


def record(owner, password=HIDDEN):
    return {"name": f"user {owner}", "seat": owner, "password": password}


@given(st.lists(st.integers(0, 3), max_size=5), st.sets(st.integers(0, 4)))
def test_records_are_moved_copied_removed_and_renamed(order, renamed):
    shown = [record(owner) for owner in range(4)]
    real = [record(owner, f"secret {owner}") for owner in range(4)]
    typed = [record(owner) for owner in order]
    for place in renamed & set(range(len(typed))):
        typed[place]["name"] = "new"
    try:
        sent = restored(typed, shown, real)
    except UsageError:
        assert len(renamed) > 1 or sorted(order) != [0, 1, 2, 3]
    else:
        assert [each["password"] for each in sent] == [f"secret {owner}" for owner in order]


def test_records_that_change_keys_are_refused():
    real = {"home": record(0, "a"), "away": record(1, "b")}
    shown = {"home": record(0), "away": record(1)}
    with pytest.raises(UsageError, match="whose secret is whose"):
        restored({"home": record(1), "away": record(0)}, shown, real)
