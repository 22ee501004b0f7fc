"""Coverage-guided fuzzing of each check in turn: python -m tests.parsers [CHECK...]"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import atheris
from loguru import logger

OURS = ["midwire", "midwire_plugins"]

with atheris.instrument_imports(include=OURS):
    from tests.parsers.checks import CHECKS


def fuzz(name: str, seconds: int) -> bool:
    """Whether the check held. libFuzzer ends its process, so it gets one of its own."""
    print(f"== {name}", flush=True)
    run, seeds = CHECKS[name]
    with tempfile.TemporaryDirectory() as corpus:
        with atheris.instrument_imports(include=OURS):  # some modules are imported on first use
            for number, seed in enumerate(seeds()):
                run(seed)
                Path(corpus, str(number)).write_bytes(seed)
        if (child := os.fork()) == 0:
            flags = [f"-max_total_time={seconds}", "-timeout=5", "-rss_limit_mb=1024"]
            flags += ["-verbosity=0", "-print_final_stats=1", f"-artifact_prefix=crash-{name}-"]
            atheris.Setup([sys.argv[0], corpus, *flags], run)
            atheris.Fuzz()
        return os.waitpid(child, 0)[1] == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    parser.add_argument("--seconds", type=int, default=30, help="for each check")
    arguments = parser.parse_args()
    logger.remove()
    failed = [name for name in arguments.checks or CHECKS if not fuzz(name, arguments.seconds)]
    sys.exit(f"failed: {', '.join(failed)}; the inputs are in crash-*" if failed else 0)


main()
