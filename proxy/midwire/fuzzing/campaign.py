"""A whole campaign, from a capture to its findings."""

import math
import os
import random
import threading
import time as clock
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from loguru import logger

from ..address_forms import Addresses, spelled
from ..capture import Capture, as_capture
from ..errors import UsageError
from ..options import FileName, Options
from ..replay import (
    START_SECONDS,
    OutputRules,
    TargetSettings,
    placeholder_in,
)
from .mutate.dictionary import read_words
from .plan import Plan
from .progress import Campaign, CampaignTally, WorkDone
from .report import write_report
from .triage.findings import Findings, Revision
from .worker_pool import LogLine, WorkerPool

DEFAULT_SECONDS = 60.0
_WINDING_UP = 0.25
_REPORT_SECONDS = 30.0
_SUFFIXES = (".jsonl", ".pcap", ".pcapng", ".har", ".ttr", ".ttrm")


def fuzz(
    capture: Capture | FileName | Sequence[Capture | FileName],
    *,
    out: FileName,
    to: Addresses | None = None,
    listen: Addresses | None = None,
    target: str | None = None,
    cases: int | None = None,
    time: float | None = None,
    seed: int | None = None,
    jobs: int = 1,
    shard: tuple[int, int] = (1, 1),
    dictionaries: Iterable[FileName] = (),
    corpus: FileName | None = None,
    coverage: bool = True,
    fail_on: Iterable[str] = (),
    allow_output: Iterable[str] = (),
    start_timeout: float = START_SECONDS,
    reset: str | None = None,
    isolate: bool = False,
    max_memory: int | None = None,
    options: Options | None = None,
    progress: Callable[[Campaign], None] | None = None,
    stop: threading.Event | None = None,
) -> Campaign:
    """Fuzz the server at `to`, or the client that comes to `listen`. Raises UsageError.

    It blocks until `cases` are played, `time` seconds have passed or `stop` is set; with neither
    limit, for a minute. `progress` is called a few times a second. `fail_on` and `allow_output` are
    regular expressions: more, or less, of the target's output then counts as a finding.

    `capture` may be several, or folders of them. `corpus` is the folder where cases are kept and
    resumed from, by default in `out`. Without `coverage`, only the target's answers give guidance.
    """
    started, options = clock.monotonic(), options or Options()
    servers, listeners = tuple(spelled(to)), tuple(spelled(listen, listening=True))
    _check(servers or listeners, target, jobs, shard, isolate)
    seed = options.seed if seed is None else seed
    time = time or (DEFAULT_SECONDS if cases is None else math.inf)
    plan = Plan(
        captures=_captures(capture, options),
        out=Path(out),
        corpus=Path(out, "corpus") if corpus is None else Path(corpus),
        words=read_words(dictionaries),
        coverage=coverage,
        to=servers,
        listen=listeners,
        target=target,
        options=options,
        output_rules=OutputRules(fail_on, allow_output),
        settings=TargetSettings(
            start_timeout=start_timeout, reset=reset, isolate=isolate, max_memory=max_memory
        ),
        seed=random.SystemRandom().randrange(10**6) if seed is None else seed,
        cases=cases,
        deadline=started + time - min(_WINDING_UP, time / 10),
        jobs=jobs,
        shard=shard,
    )
    for option, folder in ("--out", plan.out), ("--corpus", plan.corpus):
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            reason = str(error.strerror).lower()
            raise UsageError(f"{option}: cannot create {folder}: {reason}") from None
    tally, findings = CampaignTally(plan.seed), Findings(plan)
    told: set[LogLine] = set()
    reported = started
    with WorkerPool(plan) as pool:
        while pool.is_working:
            for news in pool.news():
                if isinstance(news, Exception):
                    raise news
                if isinstance(news, Revision):
                    findings.file(news)
                elif isinstance(news, WorkDone):
                    tally.add(news, clock.monotonic() - started)
                elif news not in told:  # every worker has the same to say
                    told.add(news)
                    logger.log(news.level, "{}", news.text)
            tally.campaign.findings = findings.all
            tally.campaign.seconds = clock.monotonic() - started
            if progress:
                progress(replace(tally.campaign))
            if clock.monotonic() > reported + _REPORT_SECONDS:
                reported = clock.monotonic()
                write_report(plan, tally)
            if stop and stop.is_set():
                pool.stop()
                stop = None
    return replace(tally.campaign, report=write_report(plan, tally))


def captures_in(path: FileName) -> list[Path]:
    """The captures in a folder, or else the file itself. Raises UsageError."""
    if not Path(path).is_dir():
        return [Path(path)]
    found = sorted(each for each in Path(path).iterdir() if each.suffix.lower() in _SUFFIXES)
    if not found:
        raise UsageError(f"the folder {path} holds no capture ({', '.join(_SUFFIXES)})")
    return found


def _captures(
    given: Capture | FileName | Sequence[Capture | FileName], options: Options
) -> list[Capture]:
    captures: list[Capture] = []
    for each in [given] if isinstance(given, Capture | str | os.PathLike) else given:
        files = [each] if isinstance(each, Capture) else captures_in(each)
        captures += [as_capture(file, options) for file in files]
    if not captures:
        raise UsageError("give a capture to fuzz with")
    kinds = {f"{each.protocol.name} over {each.transport}": each.path for each in captures}
    if len(kinds) > 1:
        told = ", and ".join(f"{path} is {kind}" for kind, path in kinds.items())
        raise UsageError(f"the recordings must be of one protocol and transport, but {told}")
    return captures


def _check(
    addresses: tuple[str, ...], target: str | None, jobs: int, shard: tuple[int, int], isolate: bool
) -> None:
    if jobs < 1:
        raise UsageError("--jobs is 1 or more")
    if jobs > 1 and addresses and not (target and (isolate or all(map(placeholder_in, addresses)))):
        raise UsageError(
            "each job needs its own target: give --target, with {port} in it and in the address, "
            "or with --isolate"
        )
    if not 0 <= shard[0] <= shard[1] or shard[1] < 1:
        raise UsageError("--shard I/N counts from 1 to N, or from 0 to N-1")
