"""A notebook's settings, from the variables of its parameters cell."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from smcca.errors import DataError
from smcca.runner.params import plan_runs
from smcca.runner.settings import BaseSettings
from smcca.runner.shipped import nearest
from smcca.runner.validation import validate

S = TypeVar("S", bound=BaseSettings)

_RUN_VARIABLES = ("params", "report_folder", "jobs", "scheduler", "cache_folder")


def settings_from(model: type[S], variables: Mapping[str, Any], first_time: bool) -> S:
    """Start from `params` (a file or a mapping) if it is given, else from the cell. Then apply papermill's.

    Unless it is the `first_time`, the variables include those of later cells, which are no misspellings.
    """
    params = variables.get("params")
    folder, origin = Path.cwd(), "The parameters cell"
    if isinstance(params, Mapping):
        values = dict(params)
    elif params:
        run, *others = plan_runs(str(params))
        if others:
            raise DataError(f"{run.source.name} has a grid, but a notebook is one run. Use `smcca report`.")
        values, folder, origin = run.values, run.source.parent, run.source.name
    else:
        if first_time:
            _refuse_misspellings(variables, [*model.model_fields, *_RUN_VARIABLES])
        values = {name: variables[name] for name in model.model_fields if name in variables}
    injected = {name: variables[name] for name in _injected_names(variables) if name not in _RUN_VARIABLES}
    return validate(model, values | injected, folder, origin)


def _injected_names(variables: Mapping[str, Any]) -> list[str]:
    """What papermill assigned. IPython keeps the source of the cells that have run in `In`."""
    cells = [source for source in variables.get("In", []) if source.startswith("# Parameters\n")]
    return re.findall(r"^(\w+) = ", cells[-1], flags=re.MULTILINE) if cells else []


def _refuse_misspellings(variables: Mapping[str, Any], known: list[str]) -> None:
    for name, value in variables.items():
        if name in known or name.startswith(("_", "In", "Out")):
            continue
        if isinstance(value, str | int | float | list | dict) and (match := nearest(name, known, cutoff=0.8)):
            raise DataError(
                f"There is no setting {name!r}. Did you mean {match!r}? Rename it and restart the kernel."
            )
