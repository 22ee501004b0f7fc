import ast
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
OUTSIDERS = ["plugins", "proxy/midwire/protocols", "proxy/midwire/cli", "docs/examples"]


def is_public(module, name):
    """A name in a module's `__all__`, or a module that has one."""
    if name in getattr(importlib.import_module(module), "__all__", ()):
        return True
    try:
        return hasattr(importlib.import_module(f"{module}.{name}"), "__all__")
    except ImportError:
        return False


def private_imports(file, package_depth):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names if each.name.startswith("midwire."))
        elif isinstance(node, ast.ImportFrom) and node.level > package_depth:
            yield "." * node.level + (node.module or "")
        elif isinstance(node, ast.ImportFrom) and f"{node.module}.".startswith("midwire."):
            names = (each.name for each in node.names if not is_public(node.module, each.name))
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
