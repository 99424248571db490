import ast
import subprocess
import sys
from pathlib import Path

import pytest

import smcca

PACKAGE = Path(smcca.__file__).parent
LAYERS = [
    "cohort",
    "covariance",
    "models",
    "inference",
    "simulation",
    "planning",
    "analysis",
    "plot",
    "runner",
]
LEAVES = {
    "arguments",
    "arrays",
    "lazy",
    "settings",
    "writing",
    "compiled",
    "errors",
    "limits",
    "progress",
    "sweep",
    "tables",
    "threads",
    "words",
}
DISPLAY = {"matplotlib", "seaborn", "IPython", "ipykernel", "jupyter_client", "nbformat", "papermill"}


def imports(part):
    """Each (file, dotted name) that a sub-package or module imports, inside functions too."""
    for path in [*PACKAGE.glob(f"{part}/**/*.py"), *PACKAGE.glob(f"{part}.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from ((path.name, f"{node.module}.{alias.name}") for alias in node.names)


def part_of(name):
    """The part of smcca that holds a dotted name, following the lazy names of the top level."""
    second = name.split(".")[1]
    return smcca._HOMES.get(second, second).split(".")[0].removesuffix("/")


@pytest.mark.parametrize("part", [*LAYERS, "data", *sorted(LEAVES)])
def test_imports_run_one_way(part):
    allowed = {part, "__version__", *LEAVES}
    if part in LAYERS:
        allowed.update(LAYERS[: LAYERS.index(part)])
    if part in LAYERS[-3:]:
        allowed.update(["data", "storage"])
    found = list(imports(part))
    if part == "data":  # files and DataFrames share one rule for matching IDs
        found = [pair for pair in found if not pair[1].startswith("smcca.cohort.ids.")]
    assert [pair for pair in found if pair[1].startswith("smcca.") and part_of(pair[1]) not in allowed] == []
    if part not in ("plot", "runner"):
        assert [pair for pair in found if pair[1].split(".")[0] in DISPLAY] == []


def test_every_sub_package_has_a_place_in_the_order():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == {*LAYERS, "data", "settings"}


def loaded_by(code):
    program = f"import sys; {code}; print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    return {name.split(".")[0] for name in output.stdout.split()}


def test_the_package_and_the_command_start_light():
    assert not loaded_by("import smcca, smcca.cli") & {*DISPLAY, "numpy", "pandas", "sklearn", "numba"}


def test_the_public_names_load_nothing_that_displays():
    assert not loaded_by("from smcca import *") & DISPLAY


def test_no_file_is_too_long():
    lengths = {path.name: len(path.read_bytes().splitlines()) for path in PACKAGE.rglob("*.py")}
    assert {name: length for name, length in lengths.items() if length >= 400} == {}
