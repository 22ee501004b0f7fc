"""The benchmarks pass a proxy that does the job, and refuse to time one that does not."""

import sys

import pytest

from tests.bench import measures
from tests.bench.harness import Bench, BenchError
from tests.bench.proxies import midwire, running
from tests.bench.report import Table, at_least
from tests.bench.scripts import ribbon, tetrinet

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")


def measure(folder, script, contestant):
    with running(Bench(True, folder), script, {"it": contestant}) as proxies:
        measures.round_trip(proxies["it"], seconds=0)
        measures.many_clients(proxies["it"], seconds=0, clients=3)
        measures.stream(proxies["it"], seconds=0.001)
        return proxies["it"].exchanged


def test_the_ribbon_job_is_done(tmp_path):
    job = midwire("ribbon", "--set", ribbon.OVERRIDES["frame"], edits=True)
    assert measure(tmp_path, ribbon.script(override="frame", length=20), job) > 10


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ((), "expected b'newgame 0 10 .* sent b'newgame 0 1 "),
        ((*tetrinet.OVERRIDE, "--only", "pline"), r"\d+ log lines for \d+ messages"),
    ],
)
def test_a_missing_edit_or_log_line_stops_the_run(tmp_path, options, complaint):
    with pytest.raises(BenchError, match=complaint):
        measure(tmp_path, tetrinet.script(20), midwire("tetrinet", *options, edits=True))


def test_a_ratio_is_judged_against_its_goal():
    table = Table("Speed", ["ours", "theirs"])
    table.add("near", "ms", {"ours": 10.0, "theirs": 29.0}, ("theirs", "ours"), at_least(3))
    table.add("far", "ms", {"ours": 10.0, "theirs": 3000.0}, ("theirs", "ours"), at_least(3))
    assert str(table).splitlines()[-2:] == [
        "| near | 10.0 ms |  29.0 ms | 2.90x | ≥ 3x: **missed** |",
        "| far  | 10.0 ms | 3,000 ms |  300x | ≥ 3x: met        |",
    ]
