"""Imports run one way: in the core's layers, among the files of each layer, and in the Python package."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
CORE = ROOT / "rust/core/src"
PACKAGE = ROOT / "python/toolwire"
LAYERS = re.findall(r"^(?:pub )?mod (\w+);", (CORE / "lib.rs").read_text(), re.MULTILINE)
WIRES = [path.name for path in (CORE / "wires").iterdir() if path.is_dir()]


def code_of(path):
    """The Rust of a file, or of all files in a folder, without comments."""
    files = [path.with_suffix(".rs")] if path.with_suffix(".rs").exists() else sorted(path.rglob("*.rs"))
    assert files, path
    return re.sub("//.*", "", "".join(file.read_text(encoding="utf-8") for file in files))


def names_after(prefix, code):
    """The names that follow `prefix::`, alone or in braces."""
    found = re.findall(rf"(?<![\w:]){prefix}::(\w+|\{{[^;]*\}})", code)
    return {name for each in found for name in re.findall(r"(?<![\w:])\w+", each)}


def check_has_no_circle(imports):
    assert any(imports.values()), "no import was found"
    graphlib.TopologicalSorter(imports).prepare()


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_below_it(layer):
    allowed = ["json"] if layer == "ids" else LAYERS[: LAYERS.index(layer)]
    assert names_after("crate", code_of(CORE / layer)) & set(LAYERS) <= {layer, *allowed}


def test_the_files_of_a_folder_import_each_other_one_way():
    imports = {}
    for folder in (path for path in CORE.rglob("*") if path.is_dir()):
        names = {path.stem for path in folder.iterdir()} - {"mod"}
        own_path = "::".join(["crate", *folder.relative_to(CORE).parts])
        for name in names:
            code, is_file = code_of(folder / name), not (folder / name).is_dir()
            used = names_after(own_path, code) | (names_after("super", code) if is_file else set())
            imports[folder / name] = {folder / other for other in used & names - {name}}
    check_has_no_circle(imports)


@pytest.mark.parametrize("wire", WIRES)
def test_a_wire_knows_no_other(wire):
    assert names_after("crate::wires", code_of(CORE / "wires" / wire)) & set(WIRES) <= {wire}


def test_python_modules_import_each_other_one_way():
    imports = {}
    for file in PACKAGE.rglob("*.py"):
        module = imports.setdefault(file.with_suffix(""), set())
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                module.update([source, *(source / alias.name for alias in node.names)])
    check_has_no_circle(imports)
