"""Imports run one way, the runner knows no statistics, and notebooks use only what users can."""

import ast
import doctest
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import smcca
from tools.notebooks import NAMES, NOTEBOOKS

PACKAGE = Path(smcca.__file__).parent
LAYERS = ["cohort", "data", "covariance", "models", "storage", "inference", "simulation", "planning"]
LAYERS += ["analysis", "plot", "runner", "cli"]
LEAVES = sorted({path.stem for path in PACKAGE.glob("[a-z]*.py")} - {*LAYERS} | {"settings"})
DISPLAY = {"matplotlib", "seaborn", "IPython", "ipykernel", "jupyter_client", "nbformat", "papermill"}
NUMERICAL = {"numpy", "scipy", "sklearn", "numba", "llvmlite"}
# What the runner may take from below: the schema of a study, the names of methods, and a figure as SVG.
FOR_THE_RUNNER = ("smcca.data.spec.", "smcca.simulation.variants.", "smcca.plot.figure.svg_text")


def imports_in(path):
    """Each dotted name that a file imports, inside functions too, but not those only for type checking."""
    nodes = [ast.parse(path.read_text("utf-8"))]
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            nodes.extend(ast.iter_child_nodes(node))


def imports(part):
    paths = [*PACKAGE.glob(f"{part}/**/*.py"), *PACKAGE.glob(f"{part}.py")]
    assert paths, part
    return [(path.relative_to(PACKAGE).as_posix(), name) for path in paths for name in imports_in(path)]


def part_of(name):
    """The part of smcca that holds a dotted name, following the lazy names of the top level."""
    second = name.split(".")[1]
    return smcca._HOMES.get(second, second).split(".")[0].removesuffix("/")


def public_names():
    """Each public name, dotted, with its object."""
    found = {f"smcca.{name}": getattr(smcca, name) for name in smcca._HOMES}
    for dotted, module in list(found.items()):
        if inspect.ismodule(module):
            found |= {f"{dotted}.{name}": getattr(module, name) for name in getattr(module, "__all__", ())}
    return found


@pytest.mark.parametrize("part", [*LAYERS, *LEAVES])
def test_imports_run_one_way(part):
    allowed = {"__version__", *LEAVES, *(LAYERS[: LAYERS.index(part) + 1] if part in LAYERS else ())}
    found = imports(part)
    assert [pair for pair in found if pair[1].startswith("smcca.") and part_of(pair[1]) not in allowed] == []
    if part not in ("plot", "runner"):
        assert [pair for pair in found if pair[1].split(".")[0] in DISPLAY] == []


def test_every_sub_package_has_a_place_in_the_order():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} <= {*LAYERS, *LEAVES}


def test_the_runner_imports_no_statistics():
    def is_statistics(name):
        if name.startswith("smcca."):
            return part_of(name) not in {"runner", "__version__", *LEAVES} and not name.startswith(
                FOR_THE_RUNNER
            )
        return name.split(".")[0] in NUMERICAL

    assert [pair for pair in imports("runner") if is_statistics(pair[1])] == []


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_uses_only_public_names_and_defines_nothing(name):
    path = NOTEBOOKS / f"{name}.py"
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    reached = [ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)]
    public = public_names()

    def is_public(dotted):
        head = dotted.partition("(")[0].split(".")
        return ".".join(head[: 3 if inspect.ismodule(public.get(".".join(head[:2]))) else 2]) in public

    ours = [dotted for dotted in [*imports_in(path), *reached] if dotted.startswith("smcca.")]
    assert ours != []
    assert [dotted for dotted in ours if not is_public(dotted)] == []
    assert [dotted for dotted in reached if "._" in dotted] == []
    assert [node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)] == []


@pytest.mark.parametrize(
    "name", [name for name, value in public_names().items() if not inspect.ismodule(value)]
)
def test_a_public_name_is_found_by_tab_and_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    package, _, last = name.rpartition(".")
    assert last in dir(public_names().get(package, smcca))
    test = doctest.DocTestParser().get_doctest(public_names()[name].__doc__ or "", {}, name, None, None)
    assert test.examples, "Its docstring has no example."
    output = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(test, out=output.append).failed == 0, "".join(output)


def loaded_by(code):
    program = f"import sys; {code}; print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    return {name.split(".")[0] for name in output.stdout.split()}


def test_the_package_and_the_command_start_light():
    code = "import smcca, smcca.cli, smcca.runner.batch, smcca.runner.schemas.cohort"
    assert not loaded_by(code) & {*DISPLAY - {"jupyter_client"}, *NUMERICAL, "pandas"}
    assert not loaded_by("import smcca, smcca.cli") & DISPLAY


def test_the_public_names_load_nothing_that_displays():
    assert not loaded_by("from smcca import *") & DISPLAY


def test_no_file_is_too_long():
    lengths = {str(path): len(path.read_bytes().splitlines()) for path in PACKAGE.rglob("*.py")}
    assert {path: length for path, length in lengths.items() if length >= 400} == {}
