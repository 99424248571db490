"""A notebook's settings, from its parameters cell and from what papermill added to it.

The notebook's variables keep a setting whose line was deleted, and any other cell may reuse a name. So the
cell is found in the kernel's history, by its line `params = ...`, and is read alone.
"""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil

from smcca.errors import DataError
from smcca.runner.params import plan_runs
from smcca.runner.withholding import restored
from smcca.words import series

_PLACES = ("report_folder", "jobs", "scheduler", "cache_folder")  # these change no number
RUN_VARIABLES = ("params", "params_file", *_PLACES)  # the parameters that are no settings

_INJECTED = "# Parameters\n"  # how papermill begins its cell
_WHOLE_STUDY = {"notebook", "blocks"}  # given to papermill, either means a whole params file
_ASSIGNMENT = re.compile(r"^([A-Za-z]\w*) *(?::[^=\n]+)?=(?!=)", flags=re.MULTILINE)


def read_cells(namespace: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the parameters cell assigned when it last ran, and what papermill assigned after it."""
    history = list(namespace.get("_ih", []))[1:]
    if not history:  # a script, or nbval: run once from the top, so nothing else has assigned anything yet
        ours = (name for name in namespace if not name.startswith("_") and name not in ("In", "Out"))
        values = {name: namespace[name] for name in ours}
        return {k: v for k, v in values.items() if not callable(v) and not isinstance(v, ModuleType)}, {}
    cell, injected, names = None, "", set[str]()
    for source in history:
        assigned = set(_ASSIGNMENT.findall(source))
        if cell is not None and source.startswith(_INJECTED) and source != cell:
            injected = source
        elif "params" in assigned or len(assigned & names) > max(len(names) / 2, 1):  # or that line is gone
            cell, injected, names = source, "", assigned
    if cell is None:
        raise DataError("Run the parameters cell first. It must have a line such as `params = None`.")
    return _assigned(cell, namespace), _assigned(injected, {"float": float})


def _assigned(source: str, namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Run a cell again, apart from the notebook. Imports, and names that start with _, are left out."""
    tree, scope = ast.parse(source), dict(namespace)
    targets = {
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    for name in targets:
        scope.pop(name, None)
    exec(compile(tree, "<parameters>", "exec"), scope)
    return {name: value for name, value in scope.items() if name in targets and not name.startswith("_")}


def resolve(cell: Mapping[str, Any], injected: Mapping[str, Any]) -> tuple[dict[str, Any], Path, str]:
    """The settings' values, the folder that their paths start from, and where they are from, for messages."""
    if _WHOLE_STUDY & injected.keys() and "params" not in injected:
        cell = {}
    elif cell and injected and "params" not in injected:
        _refuse_discarded(cell, injected)
    given = {**cell, **injected}
    params, folder, origin = given.get("params"), Path.cwd(), "The parameters cell"
    if isinstance(params, Mapping):
        values = dict(params)
    elif params:
        run, *others = plan_runs(str(params))
        if others:
            raise DataError(f"{run.source.name} has a grid, but a notebook is one run. Use `smcca report`.")
        values, folder, origin = run.values, run.source.parent, run.source.name
    else:
        values = _settings(cell)
    values |= _settings(injected)
    if given.get("params_file") and "params" not in injected:
        values, folder = restored(values, given["params_file"])
    return values, folder, origin


def _refuse_discarded(cell: Mapping[str, Any], injected: Mapping[str, Any]) -> None:
    """New parameters make papermill discard those of an earlier run, which only its input file still has."""
    if not (files := _papermill_files()):
        return
    remedy = "Give them all again, with -f or -p params, or rerun the notebook in a report's folder."
    if files[0] in files[1:] and not (cell.get("params") or cell.get("params_file")):
        raise DataError(f"papermill has overwritten {files[0].name} and any earlier parameters. {remedy}")
    cells = json.loads(files[0].read_bytes())["cells"]
    tagged = (each for each in cells if "injected-parameters" in each["metadata"].get("tags", []))
    earlier = [name for each in tagged for name in _ASSIGNMENT.findall("".join(each["source"]))]
    if lost := [name for name in earlier if name not in injected and name not in _PLACES]:
        raise DataError(
            f"{files[0].name} was run with {series(lost, 3)}, but papermill discards earlier parameters when "
            f"it is given new ones, so this would be another study. {remedy}"
        )


def _papermill_files() -> list[Path]:
    """The notebooks on the command line of any papermill that runs this kernel, the input first."""
    with suppress(psutil.Error):
        for parent in psutil.Process().parents():
            words = parent.cmdline()
            if any(Path(word).stem == "papermill" for word in words[:3]):
                moved = any(word.startswith("--cwd") for word in words)
                start = parent.environ().get("PWD", "") if moved else parent.cwd()
                files = [Path(start, word).resolve() for word in words if word.endswith(".ipynb")]
                return files if files and files[0].is_file() else []
    return []


def _settings(variables: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in variables.items() if name not in RUN_VARIABLES}
