import compileall
import importlib
import os
import pkgutil
import platform
import resource
import tempfile
from pathlib import Path

import click

from tests.bench import suites
from tests.bench.harness import ROOT, Bench, BenchError

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(SUITES))
@click.option("--quick", is_flag=True, help="Seconds a suite, and rougher figures.")
@click.option("--core", type=int, help="The core for every process.  [default: the last]")
def main(names, quick, core):
    """Run the named benchmark suites, or all of them, and print Markdown tables."""
    if not hasattr(os, "sched_setaffinity"):
        raise click.ClickException("the benchmarks pin processes to a core, which needs Linux")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0)) if core is None else core})
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # Every contestant runs as it would for a user: from .pyc files, with buffered output.
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
        os.environ.pop(name, None)
    for source in ("proxy", "plugins"):
        compileall.compile_dir(ROOT / source, quiet=1)

    machine = f"one {platform.machine()} core, load average {os.getloadavg()[0]:.1f}"
    click.echo(f"Python {platform.python_version()}, {machine}.\n")
    for name in names or SUITES:
        suite = importlib.import_module(f"{suites.__name__}.{name}")
        with tempfile.TemporaryDirectory(prefix="midwire-bench-") as scratch:
            try:
                for table in suite.run(Bench(quick, Path(scratch))):
                    click.echo(f"{table}\n")
            except BenchError as error:
                raise click.ClickException(f"{name}: {error}") from error


main()
