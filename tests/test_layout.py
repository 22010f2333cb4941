"""Imports point one way, and packages keep out of each other's private attributes."""

import ast
import graphlib
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import skmia

ROOT = Path(skmia.__file__).parent
# A part may import those before it, and no others.
ORDER = [
    "_version",
    "exceptions",
    "_utils",
    "_reading",
    "datasets",
    "_families",
    "_inventory",
    "_estimators",
    "_function",
    "_tasks",
    "_stripping",
    "metrics",
    "_outputs",
    "signals",
    "_solver",
    "attacks",
    "_pipeline",
    "_fpc",
    "_temperature",
    "neural",
    "uncertainty",
    "_engines",
    "_shadow",
    "risk",
    "defenses",
    "plotting",
    "_audit",
    "_selection",
    "_reproduce",
    "_cli",
    "__main__",
    "__init__",
]


def module_name(path):
    return ".".join(("skmia", *path.relative_to(ROOT).with_suffix("").parts))


TREES = {module_name(p): ast.parse(p.read_text("utf-8")) for p in ROOT.rglob("*.py")}


def part_of(module):
    return module.split(".")[1]


def imports(module):
    """Yield the modules that one imports, also late or only for type checking."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            assert not any(a.name.partition(".")[0] == "skmia" for a in node.names)
        if isinstance(node, ast.ImportFrom):
            name = "." * node.level + (node.module or "")
            source = resolve_name(name, module.rpartition(".")[0])
            for alias in node.names if source.startswith("skmia") else ():
                inner = f"{source}.{alias.name}"
                options = (inner, f"{inner}.__init__", source, f"{source}.__init__")
                yield next(option for option in options if option in TREES)


def test_imports_point_one_way():
    assert {part_of(module) for module in TREES} == set(ORDER)
    upward = [
        (module, imported)
        for module in TREES
        for imported in imports(module)
        if ORDER.index(part_of(imported)) > ORDER.index(part_of(module))
    ]
    assert not upward


def test_no_modules_form_a_cycle():
    graph = {module: set(imports(module)) for module in TREES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(TREES)


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_no_package_reads_another_s_private_attributes():
    defined, used = defaultdict(set), []
    for module, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                defined[part_of(module)].add(node.name)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                defined[part_of(module)].add(node.id)
            elif isinstance(node, ast.Attribute) and is_private(node.attr):
                owner = ast.unparse(node.value)
                if owner not in ("self", "cls", "super()", "os"):
                    used.append((module, node.attr))
                elif isinstance(node.ctx, ast.Store):
                    defined[part_of(module)].add(node.attr)
    # Families alone know other libraries' private names.
    used = [use for use in used if part_of(use[0]) != "_families"]
    assert used
    assert not [use for use in used if use[1] not in defined[part_of(use[0])]]


def test_training_names_neither_tabpfn_nor_cuda():
    for module, tree in TREES.items():
        if part_of(module) == "_shadow":
            nodes = ast.walk(tree)
            names = [getattr(n, "id", getattr(n, "attr", "")).lower() for n in nodes]
            assert not [name for name in names if "tabpfn" in name or "cuda" in name]
            assert not any("tabpfn" in imported for imported in imports(module))
