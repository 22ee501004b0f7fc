import re
from urllib.parse import unquote

import pytest

from midwire import UsageError
from tests.docs import shell
from tests.docs.calls import parse
from tests.docs.examples import Reader
from tests.docs.page import PAGES, ROOT, Block, anchors, blocks, relative_links

# test_guides.py follows the others, against their real peers.
OFFLINE = [page for page in PAGES if page.parent.name != "guides"]


@pytest.mark.parametrize("page", OFFLINE, ids=lambda page: page.stem)
def test_examples_run(page, cli, peers):
    reader, failures = Reader(cli, peers), []
    for block in blocks(page):
        try:
            reader.follow(block)
        except Exception as error:
            failures.append(f"{page.name}:{block.line}: {type(error).__name__}: {error}")
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_resolve(page):
    broken = []
    for link in relative_links(page):
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_every_example_file_is_used():
    files = [path for path in (ROOT / "docs/examples").rglob("*.*") if path.suffix != ".pyc"]
    users = [path.read_text() for path in (ROOT / "tests").rglob("*.py")]
    users += [block.code for page in PAGES for block in blocks(page) if not block.needs]
    assert [path.name for path in files if not any(path.name in text for text in users)] == []


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("sh", "midwire run tetrinet --listen 1 --to a.test:1 --set newgame.level=1"),
        ("console", "$ echo hi | midwire decode lines\nserver> text text='bye'"),
        ("toml", '[[rule]]\nmatch = "newgaem"\ndrop = true'),
        ("python", "from midwire import on\n@on('newgaem')\ndef handler(message): ..."),
        ("python", "raise SystemExit(1)"),
    ],
)
def test_a_wrong_example_is_caught(language, code, cli, peers):
    with pytest.raises((AssertionError, UsageError)):
        Reader(cli, peers).follow(Block(1, language, code, "tetrinet"))


@pytest.mark.parametrize(
    "name", ["fuzz-github-actions.yaml", "fuzz-kubernetes.yaml", "fuzz-parallel.sh"]
)
def test_a_schedulers_recipe_calls_midwire_rightly(name):
    text = (ROOT / "docs/examples" / name).read_text().replace("\\\n", "\n")
    line = re.search(r"midwire fuzz .*\n.*?/\d", text)[0]
    (command,) = shell.commands(line.replace("\n", " "))
    assert parse(command.words[1:]).params["shard"]


def test_the_readmes_command_for_each_kind_of_traffic_starts(cli, peers):
    commands = re.findall(r"\| `(midwire run .*)` \|", (ROOT / "README.md").read_text())
    assert commands
    Reader(cli, peers).follow(Block(1, "sh", "\n".join(commands), "tetrinet"))
