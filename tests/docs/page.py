"""A Markdown page, as its fenced blocks, links and anchors."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from midwire import protocol_names

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])

_FENCE = r"^(?P<fence> *`{3,})(?P<language>\w*).*\n(?P<code>(?:.*\n)*?)(?P=fence) *$"
_DIRECTIVE = r"<!-- *(?P<directive>protocol|setup|needs): *(?P<value>(?:.|\n)*?) *-->"
_LINK = re.compile(r'\]\(<?([^\s)>]+)|(?:src|href)="([^"]+)"|^\[[^\]]+\]: +(\S+)', re.MULTILINE)


@dataclass
class Block:
    line: int
    language: str
    code: str
    protocol: str
    """What its rules or handlers are written for."""
    needs: str = ""
    """What it lacks to be run here, if anything."""

    @property
    def file_name(self):
        found = re.match(r"# ([\w./-]+\.(?:py|toml))\b", self.code)
        return found and found[1]


def blocks(page):
    """Each fenced block, and each `setup` comment as a block of that language."""
    text = page.read_text()
    protocol, needs = page.stem if page.stem in protocol_names() else "tetrinet", ""
    for found in re.finditer(f"{_FENCE}|{_DIRECTIVE}", text, re.MULTILINE):
        line = text.count("\n", 0, found.start()) + 1
        match found["directive"]:
            case "protocol":
                protocol = found["value"]
            case "needs":
                needs = found["value"]
            case "setup":
                yield Block(line, "setup", found["value"], protocol)
            case None:
                yield Block(
                    line, found["language"], textwrap.dedent(found["code"]), protocol, needs
                )
                needs = ""


def _prose(page):
    return re.sub(_FENCE, "", page.read_text(), flags=re.MULTILINE)


def relative_links(page):
    found = _LINK.findall(re.sub("`[^`\n]*`", "", _prose(page)))
    return [link for groups in found if not re.match("[a-z]+:", link := "".join(groups))]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall("^#+ +(.*)", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
