"""A notebook's settings, from its parameters cell and from what papermill added to it.

The notebook's variables keep a setting whose line was deleted, and any other cell may reuse a name. So the
cell is found in the kernel's history, by its line `params = ...`, and is read alone.
"""

import ast
import re
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from smcca.errors import DataError
from smcca.runner.params import plan_runs
from smcca.runner.withholding import restored

# These say where a run reads, writes and computes. They are no settings, and change no number.
RUN_VARIABLES = ("params", "params_file", "report_folder", "jobs", "scheduler", "cache_folder")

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


def _settings(variables: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in variables.items() if name not in RUN_VARIABLES}
