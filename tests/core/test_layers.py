"""Imports point one way: down the layers, and with no cycle between files."""

import ast
import functools
import importlib.util
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components

ROOT = Path(__file__).parents[2]

# Lowest first. Packages that share a line know nothing of each other.
LAYERS = [
    "ilp",
    "_support",
    "gates",
    "expressions",
    "rules",
    "model",
    "compiler",
    "engines",
    "icn",
    "learning",
    "formats",
    "display",
    "inference",
    "penalties explanations",
    "torch",
    "cli",
    "__main__",
]
BACK_ENDS = {"ilp.cbc", "ilp.cpsat", "ilp.highs"}  # all that ilp imports by name
HEIGHT = {package: height for height, line in enumerate(LAYERS) for package in line.split()}


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


FILES = {name_of(path): path for top in ("ilp", "softcfn") for path in sorted((ROOT / top).rglob("*.py"))}


def imports(source, package):
    """The project's modules that a source imports, at any depth: in functions, for type checking, and by name."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names.update(f"{base}.{alias.name}" if f"{base}.{alias.name}" in FILES else base for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            names.update(named(node.args[0], package))
    return names & FILES.keys()


def named(argument, package):
    """The modules that an argument of ``import_module`` may name."""
    if isinstance(argument, ast.Constant):
        return {importlib.util.resolve_name(argument.value, package)}
    if isinstance(argument, ast.JoinedStr) and isinstance(argument.values[0], ast.Constant):
        prefix = argument.values[0].value
        prefix = package + prefix if prefix.startswith(".") else prefix
        found = {name for name in FILES if name.startswith(prefix) and "." not in name[len(prefix) :]}
        return found & BACK_ENDS if prefix == "ilp." else found
    return set()


@functools.cache
def import_graph():
    graph = {}
    for name, path in FILES.items():
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        graph[name] = imports(path.read_text(encoding="utf-8"), package) - {name}
    return graph


def layer(module):
    """The module's package. ``softcfn`` itself offers every public name, so it stands beside the command."""
    return "ilp" if module.split(".")[0] == "ilp" else [*module.split("."), "cli"][1]


def upward(graph):
    return [
        f"{module} imports {other}"
        for module, others in graph.items()
        for other in sorted(others)
        if layer(other) != layer(module) and HEIGHT[layer(other)] >= HEIGHT[layer(module)]
    ]


def cycles(graph):
    """The groups of modules that import each other, directly or not."""
    names = np.array(list(graph))
    edges = np.array([[other in others for other in graph] for others in graph.values()])
    _, groups = connected_components(edges, connection="strong")
    return [names[groups == group].tolist() for group in np.flatnonzero(np.bincount(groups) > 1)]


def test_imports_point_down_the_layers():
    assert upward(import_graph()) == []


def test_no_files_import_each_other():
    assert cycles(import_graph()) == []


def test_the_checks_see_every_kind_of_import():
    source = """
if TYPE_CHECKING:
    from softcfn.inference.solution import Solution
def later():
    from .. import formats
    import softcfn.cli.solve
    importlib.import_module("softcfn.display")
    importlib.import_module(f"softcfn.explanations.{name}")
"""
    found = imports(source, "softcfn.model")
    expected = {"inference.solution", "formats", "cli.solve", "display", "explanations.contrast"}
    assert found >= {f"softcfn.{name}" for name in expected}
    assert len(upward({"softcfn.model": found})) == len(found)
    assert upward({"softcfn.penalties": {"softcfn.explanations"}})
    assert cycles({"a": {"b"}, "b": {"c"}, "c": {"a"}, "d": {"a"}}) == [["a", "b", "c"]]
