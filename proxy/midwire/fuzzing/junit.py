"""A campaign as a JUnit report, in the form of Jenkins's junit-10.xsd."""

from xml.etree.ElementTree import Element, SubElement, tostring

from ..render import printable
from .progress import Campaign


def as_junit(campaign: Campaign) -> bytes:
    """A failed test for each finding, or one that passed.

    JUnit's errors are tests that could not be run, so a finding of any kind is a failure.
    """
    findings = campaign.findings
    totals = {
        "name": "midwire fuzz",
        "tests": str(len(findings) or 1),
        "failures": str(len(findings)),
        "errors": "0",
        "time": f"{campaign.seconds:.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, skipped="0")
    for finding in findings:
        test = _test_case(suite, finding.folder.name)
        failure = SubElement(test, "failure", type=finding.kind, message=printable(str(finding)))
        failure.text = f"{printable(finding.command)}\n\n{finding.output}"
    if not findings:
        _test_case(suite, f"{campaign.cases} cases with seed {campaign.seed}")
    report: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return report


def _test_case(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname="midwire.fuzz", name=name, time="0")
