"""Benchmarks: `python -m tests.bench [SUITE...] [--quick]`. docs/performance.md has the method.

A suite is one module in `suites/` with a docstring and a generator:

    def run(bench):
        table = Table("midwire decode", ["midwire"])
        took = bench.time([MIDWIRE, "decode", "tetrinet", path])
        table.add("100,000 messages", "s", {"midwire": took.seconds}, goal=at_most(2))
        yield table

`harness` starts and times processes, `proxies` and `traffic` put a proxy between two peers,
`measures` drives it, and `report` prints the tables.
"""
