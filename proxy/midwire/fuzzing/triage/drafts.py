"""Writing down a blamed case, in the worker that has its conversation."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from ...capture import write_capture
from ...pipeline.message import Item, Message
from ...replay import Baseline, as_health_check, opening_of
from ..execute.executor import Executor, Failure
from ..plan import Plan
from .blame import Blame
from .findings import CASE, UNKNOWN_CAUSE, Certainty, Finding, FindingDraft
from .identity import Identity, culprit_of


def write_draft(plan: Plan, executor: Executor, blame: Blame, certainty: Certainty) -> FindingDraft:
    verdict = executor.fatal_edges.narrowed(blame.failure.verdict)
    folder = Path(tempfile.mkdtemp(prefix=f".draft-{os.getpid()}-", dir=plan.out))
    notes = _baseline(executor, blame.failure).as_notes()
    write_capture(folder / CASE, _items(executor, blame.failure), notes=notes)
    step, flaw = culprit_of(blame.case)
    finding = Finding(
        kind=verdict.kind,
        cause=verdict.cause,
        signal=verdict.signal,
        status=verdict.status,
        seed=plan.seed,
        case=blame.number,
        message=step.name_as_sent,
        field=flaw.field if flaw and flaw.field else None,
        mutation=flaw.kind.label if flaw else "out of order",
        steps=[each.name for each in blame.case],
        reproduced=certainty in (Certainty.REPRODUCED, Certainty.SHRUNK),
        shrunk=certainty is Certainty.SHRUNK,
        output=verdict.output,
        folder=folder,
    )
    if certainty in (Certainty.OUT_OF_TIME, Certainty.REPRODUCED):
        finding = replace(finding, message=None, field=None, mutation=UNKNOWN_CAUSE)
    return FindingDraft(finding, Identity.of(verdict, blame.case, is_late=blame.is_slow_to_show))


def _items(executor: Executor, failure: Failure) -> list[Item]:
    items = [item for item in failure.items if not (isinstance(item, Message) and item.dropped)]
    needs_check = failure.verdict.kind == "hang" or (
        failure.needs_health_check and failure.verdict.faults
    )
    needs_check = needs_check or bool(executor.harness.ready_check)
    opening = executor.seed.opening
    others = executor.harness.other_checks if failure.verdict.kind == "hang" else ()
    if needs_check and not executor.against_client and (others or not _opens_alike(items, opening)):
        for nth, check in enumerate([*others, opening]):  # a replay tries the last one first
            items += as_health_check(check, nth)
    return items


def _opens_alike(items: list[Item], opening: list[Item]) -> bool:
    ours, theirs = (
        [item.data for item in each if isinstance(item, Message) and item.sender == "client"]
        for each in (opening, opening_of(items))
    )
    return ours == theirs and bool(opening_of(items))


def _baseline(executor: Executor, failure: Failure) -> Baseline:
    """A replay must know what is usual even once the bug is mended, and yet see the bug itself."""
    profile, verdict = executor.profile, failure.verdict
    usual = {key for fault in profile.usual_faults for key in (fault.key, fault.loose_key)}
    usual -= {fault.loose_key for fault in verdict.faults}
    statuses = profile.baseline.statuses
    if profile.client_limit and not verdict.is_clean_exit:
        statuses |= {0}
    harness, is_of_memory = executor.harness, verdict.kind == "memory"
    return Baseline(
        statuses=statuses,
        leaves=profile.baseline.leaves,
        grace=round(2 * failure.delay, 1),
        usual=frozenset(usual),
        rests=harness.expects_rest,
        accepts_early=bool(harness.ready_check),
        max_memory=harness.target.settings.max_memory if harness.target and is_of_memory else None,
    )
