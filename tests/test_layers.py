"""Imports point downward and never in a circle, among Python modules and kernel files alike."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "fastkm"
LAYERS = [
    "_kernels",
    "_runtime",
    "_data",
    "_engine",
    "_algorithms",
    "_streaming",
    "_selection",
    "_report",
    "_api",
]
KERNELS = PACKAGE / "_kernels"
KERNEL_LAYERS = ["core", "scan", "serve", "state", "methods"]


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


MODULES = {module_name(path): path for path in PACKAGE.rglob("*.py")}


def imports_of(name):
    """The package's own modules that one imports: at the top, lazily or in a function."""
    path, found = MODULES[name], set()
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            children = (f"{source}.{alias.name}" for alias in node.names)
            found |= {child if is_module(child) else source for child in children}
    return found & MODULES.keys() - {name}


def is_module(name):
    return name in MODULES or (PACKAGE.parent / f"{name.replace('.', '/')}.pyx").exists()


def layer_of(name):
    """The package's own names, and the module that old pickles name, lie above all."""
    folder = f"{name}.".split(".")[1]
    return len(LAYERS) if folder in ("", "_result") else LAYERS.index(folder)


@pytest.mark.parametrize("name", sorted(MODULES))
def test_no_module_imports_upward(name):
    assert [other for other in imports_of(name) if layer_of(other) > layer_of(name)] == []


def test_no_modules_import_each_other_in_a_circle():
    order = TopologicalSorter({name: imports_of(name) for name in MODULES}).static_order()
    assert set(order) == set(MODULES)


INCLUDED = re.findall(r'^include "(.*)\.pxi"', (KERNELS / "all.pxi").read_text(), re.M)
TEXTS = {name: (KERNELS / f"{name}.pxi").read_text("utf-8") for name in INCLUDED}
CODE = {name: re.sub(r'(?s)""".*?"""|#[^\n]*', "", text) for name, text in TEXTS.items()}


def defined_in(code):
    """Patterns that match a use of each function, type and constant in a kernel file."""
    functions = re.findall(r"^(?:cp?def|def) (?!class)[^=(\n]*?(\w+)\(", code, re.M)
    types = re.findall(r"^(?:c\w*def (?:class|struct|enum|fused)|class) (\w+)", code, re.M)
    types += re.findall(r"^ctypedef .* (\w+)$", code, re.M)
    constants = re.findall(r"^(?:cdef \w+ |    )?([A-Z][A-Z\d_]+)\s*(?:=|$|\[)", code, re.M)
    return [rf"{name}\(" for name in functions] + [rf"{name}\b" for name in types + constants]


def used_by(name):
    patterns = {other: "|".join(defined_in(CODE[other])) for other in INCLUDED if other != name}
    code = re.sub(r"(?m)^ +(?:cp?def|def) [^=(\n]*?\w+\(", "(", CODE[name])  # its own methods
    return [other for other in patterns if re.search(rf"(?<![\w.])({patterns[other]})", code)]


def test_every_kernel_file_is_included_layer_by_layer():
    assert {KERNELS / f"{name}.pxi" for name in INCLUDED} == set(KERNELS.glob("*/*.pxi"))
    layers = [KERNEL_LAYERS.index(name.partition("/")[0]) for name in INCLUDED]
    assert layers == sorted(layers)


@pytest.mark.parametrize("name", INCLUDED)
def test_a_kernel_file_names_what_it_uses_and_uses_only_earlier_files(name):
    declared = " ".join(re.findall(r"^# Uses: (.*)", TEXTS[name], re.M))
    assert re.findall(r"\w+/\w+", declared) == used_by(name)
    assert set(used_by(name)) <= set(INCLUDED[: INCLUDED.index(name)])
