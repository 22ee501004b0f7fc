"""A campaign as a JUnit report."""

from xml.etree.ElementTree import Element, SubElement, tostring

from ..render import printable
from .campaign import Campaign


def as_junit(campaign: Campaign) -> bytes:
    """A failed test for each finding, or one that passed."""
    findings = campaign.findings
    counts = {"tests": str(len(findings) or 1), "failures": str(len(findings))}
    root = Element("testsuites", counts)
    suite = SubElement(
        root, "testsuite", counts, name="midwire fuzz", time=f"{campaign.seconds:.1f}"
    )
    for finding in findings:
        test = SubElement(suite, "testcase", classname="midwire.fuzz", name=finding.folder.name)
        failure = SubElement(test, "failure", type=finding.kind, message=printable(str(finding)))
        failure.text = f"{printable(finding.command)}\n\n{finding.output}"
    if not findings:
        name = f"{campaign.cases} cases with seed {campaign.seed}"
        SubElement(suite, "testcase", classname="midwire.fuzz", name=name)
    report: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return report
