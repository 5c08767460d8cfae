"""Imports point one way, and the public functions share one form."""

import ast
import inspect
from importlib.util import resolve_name
from pathlib import Path

import pytest

import scsemigcn_scanpy as sg

ROOT = Path(sg.__file__).parent
# A part may import only itself and the parts of earlier layers.
LAYERS = [
    {"_linalg"},
    {"_graph"},
    {"_embed"},
    {"_openset"},
    {"_annotate", "_grasp"},
    {"_io"},
    {"_workflows"},
    {"pp", "tl", "get", "metrics", "datasets"},
    {"pl"},
    {"__init__"},
    {"_cli"},
    {"cli"},
    {"__main__"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}


def imports(path):
    package = ".".join(path.relative_to(ROOT.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    for path in ROOT.rglob("*.py"):
        part = Path(path.relative_to(ROOT).parts[0]).stem
        for name in imports(path):
            top, *inner = name.split(".")
            if top == sg.__name__ and inner[0] in LEVEL:
                assert inner[0] == part or LEVEL[inner[0]] < LEVEL[part], f"{path.name} imports {name}"
            if top in ("anndata", "scanpy"):
                assert LEVEL[part] >= LEVEL["_io"], f"{path.name} is in a core and imports {name}"
                assert not any(piece.startswith("_") for piece in inner), f"{name} is private"


@pytest.mark.parametrize(
    "tool", [getattr(module, name) for module in (sg.pp, sg.tl) for name in module.__all__]
)
def test_tools_share_one_form(tool):
    parameters = inspect.signature(tool).parameters
    assert parameters["key_added"].kind is parameters["copy"].kind is inspect.Parameter.KEYWORD_ONLY
    assert parameters["copy"].default is False
    described = inspect.getdoc(tool).replace(",", " ").split()
    assert set(parameters) <= set(described)


def test_the_input_layer_runs_no_algorithm():
    """From the cores it takes types to fill or to read, and array helpers."""
    helpers = {"blocks", "csr", "confounded", "seeded"}
    for path in (ROOT / "_io").rglob("*.py"):
        for name in imports(path):
            top, *inner = name.split(".")
            if top == sg.__name__ and LEVEL[inner[0]] < LEVEL["_io"]:
                assert inner[-1][0].isupper() or inner[-1] in helpers, f"{path.name} imports {name}"
