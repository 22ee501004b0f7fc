import ast
import inspect
from pathlib import Path

import construct

import midwire.grammar

GRAMMAR = Path(midwire.grammar.__file__).parent
CONTEXT_KEYS = {"_params", "_root", "_parsing", "_building", "_sizing", "_index", "_io"}


def private_names():
    tree = ast.parse(inspect.getsource(construct.core))
    names = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    return {name for name in names if name.startswith("_") and name.strip("_") == name[1:]} - {"_"}


def uses(tree, names):
    """Overriding `_parse` and `_build` is how Construct is extended, so that is no use."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(value=ast.Name("self") | ast.Call(ast.Name("super"))):
                pass
            case ast.Attribute(attr=name) | ast.Constant(value=name) if name in names:
                yield node
            case ast.ImportFrom(module="construct.core"):
                yield node


def test_only_one_file_uses_what_construct_keeps_private():
    names = private_names() | CONTEXT_KEYS | {"core", "getclosurevars", "__closure__"}
    assert {"_parse", "_build", "_decode", "_subcons", "_actualsize", "_validate"} <= names
    found = {}
    for path in GRAMMAR.rglob("*.py"):
        for node in uses(ast.parse(path.read_text()), names):
            found.setdefault(path.name, []).append(ast.unparse(node))
    assert found.pop("internals.py")
    assert found == {}
