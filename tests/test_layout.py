"""The shape of the source tree. `lint-imports` checks the direction of its imports."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent
ENGINE, PLUGINS, TESTS = ROOT / "proxy/midwire", ROOT / "plugins/midwire_plugins", ROOT / "tests"
NOT_MIRRORS = {"bench", "docs", "interop", "parsers", "support", "targets"}


def test_at_most_eight_modules_lie_outside_a_package():
    loose = sorted(path.name for path in ENGINE.glob("*.py"))
    assert len(loose) <= 8, loose


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path in [*ENGINE.rglob("*.py"), *PLUGINS.parent.rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(str(path.relative_to(ROOT)))
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_each_folder_of_tests_mirrors_a_package():
    folders = {path.parent.relative_to(TESTS) for path in TESTS.glob("*/**/*.py")}
    mirrors = [folder for folder in folders if folder.parts[0] not in NOT_MIRRORS]
    assert [folder for folder in mirrors if not (package_of(folder) / "__init__.py").exists()] == []


def package_of(folder):
    if folder.parts[0] == "plugins":
        return PLUGINS / folder.relative_to("plugins")
    return ENGINE / folder
