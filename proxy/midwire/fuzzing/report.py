"""A campaign as one HTML page, which has no script and loads nothing.

It is built as a tree of elements, so that text from the wire cannot become markup.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from loguru import logger

from ..errors import explain
from ..render import printable
from .coverage import HOW_TO_GET_COVERAGE
from .plan import Plan
from .progress import Campaign, CampaignTally
from .triage.findings import Finding

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem .6rem;
  border-bottom: 1px solid #8884; overflow-wrap: anywhere }
th:nth-child(3), td:nth-child(3) { text-align: right }
td { white-space: pre-line; min-width: 5rem }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #8882; padding: .6rem }
summary { cursor: pointer; padding: .2rem 0 }
figure { display: inline-block; width: 20rem; max-width: 100%; margin: 0 1.5rem 1rem 0 }
polyline { fill: none; stroke: #2b7bd6; stroke-width: 2 }
path { fill: none; stroke: #888 }
text { fill: currentColor; font-size: 12px }
"""
_WIDTH, _HEIGHT = 300, 120
_SHOWN_ANSWERS = 5


def write_report(plan: Plan, tally: CampaignTally) -> Path | None:
    """Shards may share `--out`, so each has a page of its own."""
    index, count = plan.shard
    path = plan.out / ("report.html" if count == 1 else f"report-{index}-of-{count}.html")
    draft = path.with_name(f".report-{os.getpid()}")
    try:
        draft.touch(0o600)
        draft.write_text(as_html(tally), encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        logger.warning("cannot write {}: {}", path, explain(error))
        return None
    return path


def as_html(tally: CampaignTally) -> str:
    campaign, page = tally.campaign, Element("html", lang="en")
    head, body = SubElement(page, "head"), SubElement(page, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    SubElement(head, "meta", name="viewport", content="width=device-width")
    _add(head, "title", "midwire fuzz")
    SubElement(head, "style").text = _STYLE
    _add(body, "h1", "midwire fuzz")
    _add_summary(body, campaign)
    _add(body, "h2", "Progress")
    times = [each.seconds for each in tally.samples]
    if campaign.coverage:
        edges = [each.new_edges for each in tally.samples]
        _add_chart(body, "Edges beyond the recording", times, edges)
    _add_chart(body, "Entries in the corpus", times, [each.kept for each in tally.samples])
    _add_chart(body, "Cases", times, [each.cases for each in tally.samples])
    _add(body, "h2", "Findings")
    for finding in campaign.findings:
        _add_finding(body, finding)
    if not campaign.findings:
        _add(body, "p", "None. That says nothing of the code that was not reached.")
    _add(body, "h2", "Messages and fields")
    _add(body, "p", "Answers are counted for the cases that changed one message.")
    _add_fields(body, tally)
    return "<!doctype html>\n" + tostring(page, encoding="unicode", method="html")


def _add(parent: Element, tag: str, text: str, **attributes: str) -> None:
    SubElement(parent, tag, attributes).text = "\n".join(map(printable, text.split("\n")))


def _add_summary(body: Element, campaign: Campaign) -> None:
    counts = f"{campaign.cases:,} cases in {campaign.seconds:.0f} s, with seed {campaign.seed}"
    _add(body, "p", f"{counts}. Findings: {len(campaign.findings)}.")
    if campaign.coverage:
        reach = f"{campaign.edges:,} edges in all, and {campaign.describe_reach()}"
        _add(body, "p", f"Coverage from {campaign.coverage}: {reach}.")
    else:
        _add(
            body,
            "p",
            f"There was no coverage to guide it: {HOW_TO_GET_COVERAGE}.",
        )


def _add_chart(body: Element, title: str, times: Sequence[float], values: Sequence[int]) -> None:
    figure = SubElement(body, "figure")
    _add(figure, "figcaption", f"{title}: {values[-1]:,}")
    chart = SubElement(figure, "svg", viewBox=f"-2 -4 {_WIDTH + 4} {_HEIGHT + 22}", role="img")
    _add(chart, "title", f"{title}, over time")
    longest, highest = times[-1] or 1, max(values) or 1
    points = (
        f"{_WIDTH * time / longest:.1f},{_HEIGHT * (1 - value / highest):.1f}"
        for time, value in zip(times, values, strict=True)
    )
    SubElement(chart, "path", d=f"M0 0V{_HEIGHT}H{_WIDTH}")
    SubElement(chart, "polyline", points=" ".join(points))
    below = str(_HEIGHT + 15)
    _add(chart, "text", "0 s", x="0", y=below)
    _add(chart, "text", f"{times[-1]:.0f} s", x=str(_WIDTH), y=below, **{"text-anchor": "end"})


def _add_finding(body: Element, finding: Finding) -> None:
    details = SubElement(body, "details")
    _add(details, "summary", f"{finding.folder.name}: {finding}")
    _add(details, "p", f"Case {finding.case:,}. Its steps: {', '.join(finding.steps)}.")
    _add(details, "pre", finding.command)
    if finding.output:
        _add(details, "pre", finding.output)


def _add_fields(body: Element, tally: CampaignTally) -> None:
    table = SubElement(body, "table")
    _add_row(table, "th", ("message", "field", "changes tried", "commonest answers"))
    for name, count in sorted(tally.tried.items()):
        answers = tally.drawn[name].most_common(_SHOWN_ANSWERS) if name in tally.drawn else []
        drawn = "\n".join(f"{gist} ({times:,})" for gist, times in answers)
        _add_row(table, "td", (name[0], name[1] or "(the whole)", f"{count:,}", drawn))


def _add_row(table: Element, tag: str, cells: Iterable[str]) -> None:
    row = SubElement(table, "tr")
    for cell in cells:
        _add(row, tag, cell)
