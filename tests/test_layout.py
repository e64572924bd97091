"""The package's layers, as docs/architecture.md lists them."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1] / "src" / "capmend"

# A package imports only from its own line and the lines below it.
LAYERS = (
    "__init__ __main__ cli",
    "review",
    "runs",
    "training",
    "pipeline",
    "teaching",
    "checking",
    "drafting",
    "storage",
    "vlm",
    "recall decoding models vision",
    "formats metrics text",
    "support",
    "results errors",
)
DEPTH = {package: depth for depth, line in enumerate(LAYERS) for package in line.split()}


@pytest.fixture(scope="module")
def modules():
    return {
        path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_text(encoding="utf-8"))
        for path in ROOT.rglob("*.py")
    }


def imports(modules):
    """Each module, with every dotted name that it imports, even inside a function or for types alone."""
    for module, tree in modules.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                yield from ((module, [*node.module.split("."), alias.name]) for alias in node.names)


def private(name):
    return name.startswith("_") and not name.endswith("__")


def test_nothing_lies_loose_at_the_top(modules):
    assert {module[0] for module in modules} <= DEPTH.keys()
    loose = {module[0] for module in modules if len(module) == 1}
    assert loose == {"__init__", "__main__", "results", "errors"}


def test_imports_point_down_and_form_no_circle(modules):
    upward, graph = [], TopologicalSorter()
    for module, name in imports(modules):
        if name[0] == "capmend":
            package = name[1] if name[1:] and name[1] in DEPTH else "__init__"
            if DEPTH[package] < DEPTH[module[0]]:
                upward.append(f"{'/'.join(module)} imports {'.'.join(name)}")
            if package != module[0]:
                graph.add(module[0], package)
    assert upward == []
    graph.prepare()  # raises an error that names any circle


def test_the_lowest_layers_load_no_torch(modules):
    users = {module[0] for module, name in imports(modules) if name[0] == "torch"}
    assert not users & {"formats", "metrics", "text", "results", "errors"}
    # `support` may look for an accelerator when it is asked to, but importing it loads no torch either.
    lowest = [module for module in modules if DEPTH[module[0]] >= DEPTH["text"]]
    names = ", ".join(".".join(["capmend", *module]).removesuffix(".__init__") for module in lowest)
    subprocess.run(
        [sys.executable, "-c", f"import sys, {names}; assert 'torch' not in sys.modules"], check=True
    )


def test_no_module_uses_anothers_private_names(modules):
    used = [
        (module, name[-1])
        for module, name in imports(modules)
        if name[0] == "capmend" and any(map(private, name))
    ]
    # An attribute's owner is not known here, so a private one must be defined in the module that uses it.
    defined = {module: set(definitions(tree)) for module, tree in modules.items()}
    everywhere = set().union(*defined.values())
    used += [
        (module, node.attr)
        for module, tree in modules.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and private(node.attr)
        and node.attr in everywhere - defined[module]
    ]
    assert used == []


def definitions(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif (
            isinstance(node, ast.Attribute)
            and isinstance(node.ctx, ast.Store)
            and ast.unparse(node.value) == "self"
        ):
            yield node.attr
