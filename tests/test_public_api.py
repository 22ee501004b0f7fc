import ast
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
OUTSIDERS = ["plugins", "proxy/midwire/protocols", "proxy/midwire/cli", "docs/examples"]


def private_imports(file, package_depth):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names if each.name.startswith("midwire."))
        elif isinstance(node, ast.ImportFrom) and node.level > package_depth:
            yield "." * node.level + (node.module or "")
        elif isinstance(node, ast.ImportFrom) and not node.level:
            if node.module.partition(".")[0] == "midwire":
                exported = getattr(importlib.import_module(node.module), "__all__", ())
                names = (each.name for each in node.names if each.name not in exported)
                yield from (f"{node.module}.{name}" for name in names)


@pytest.mark.parametrize("folder", OUTSIDERS)
def test_only_exported_names_are_imported_from_the_engine(folder):
    files = sorted((ROOT / folder).rglob("*.py"))
    assert files
    offences = [
        f"{file.relative_to(ROOT)}: {name}"
        for file in files
        for name in private_imports(file, len(file.relative_to(ROOT / folder).parts))
    ]
    assert offences == []
