"""A whole campaign, from a capture to its findings."""

import math
import random
import threading
import time as clock
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from loguru import logger

from ..capture import Capture, as_capture
from ..errors import UsageError
from ..options import FileName, Options
from ..replay import (
    START_SECONDS,
    AddressTexts,
    OutputRules,
    TargetSettings,
    listed,
    placeholder_in,
)
from .plan import Plan
from .triage.findings import Finding, Findings, Revision
from .worker import WorkDone
from .worker_pool import LogLine, WorkerPool

DEFAULT_SECONDS = 60.0
_WINDING_UP = 0.25


@dataclass
class Campaign:
    """How far a campaign has come."""

    seed: int
    findings: list[Finding] = field(default_factory=list)
    cases: int = 0
    deterministic_cases: int = 0
    """How many the deterministic stage has."""
    fields_covered: int = 0
    fields: int = 0
    seconds: float = 0.0


def fuzz(
    capture: Capture | FileName,
    *,
    out: FileName,
    to: AddressTexts = None,
    listen: AddressTexts = None,
    target: str | None = None,
    cases: int | None = None,
    time: float | None = None,
    seed: int | None = None,
    jobs: int = 1,
    shard: tuple[int, int] = (1, 1),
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
    """
    started, options = clock.monotonic(), options or Options()
    _check(listed(to or listen), target, jobs, shard, isolate)
    seed = options.seed if seed is None else seed
    time = time or (DEFAULT_SECONDS if cases is None else math.inf)
    plan = Plan(
        capture=as_capture(capture, options),
        out=Path(out),
        to=listed(to),
        listen=listed(listen),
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
    try:
        plan.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"--out: cannot create {out}: {str(error.strerror).lower()}") from None
    campaign, findings = Campaign(plan.seed), Findings(plan)
    covered: set[tuple[str, str]] = set()
    told: set[LogLine] = set()
    with WorkerPool(plan) as pool:
        while pool.is_working:
            for news in pool.news():
                if isinstance(news, Exception):
                    raise news
                if isinstance(news, Revision):
                    findings.file(news)
                elif isinstance(news, WorkDone):
                    covered |= news.fields
                    campaign.cases += news.cases
                    campaign.deterministic_cases, campaign.fields = (
                        news.deterministic_cases,
                        news.all_fields,
                    )
                elif news not in told:  # every worker has the same to say
                    told.add(news)
                    logger.log(news.level, "{}", news.text)
            campaign.findings, campaign.fields_covered = findings.all, len(covered)
            campaign.seconds = clock.monotonic() - started
            if progress:
                progress(replace(campaign))
            if stop and stop.is_set():
                pool.stop()
                stop = None
    return campaign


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
