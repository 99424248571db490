"""From a params file, `--set` and `--grid` to the runs that they ask for."""

import copy
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from smcca.errors import DataError
from smcca.runner.settings import BaseSettings
from smcca.runner.withholding import WITHHELD, may_identify
from smcca.settings.files import find_params, notebook_names, read_params, schema_of
from smcca.settings.validation import validate
from smcca.settings.yaml_text import parse_yaml

MAX_GRID = 1_000
_MAX_NAME = 100


@dataclass(frozen=True)
class Run:
    """One report to make. Its values are not yet checked."""

    name: str  # of its folder
    source: Path  # the params file
    values: dict[str, Any]
    varied: dict[str, str] = field(default_factory=dict)  # its place in a grid

    def settings(self) -> BaseSettings:
        notebook = self.values.get("notebook")
        if notebook is None and self.values.get("notebook_file"):  # a notebook written from scratch
            return validate(BaseSettings, self.values, self.source.parent, self.source.name)
        if not isinstance(notebook, str):
            raise DataError(
                f"{self.source.name} must name its notebook. Add a line such as `notebook: cohort`, "
                f"with one of: {', '.join(notebook_names())}."
            )
        return validate(schema_of(notebook), self.values, self.source.parent, self.source.name)


def plan_runs(name: str, changes: Sequence[str] = (), grids: Sequence[str] = ()) -> list[Run]:
    """One run per point of the grid. `changes` are KEY=VALUE and `grids` are KEY=VALUE,VALUE."""
    source = find_params(name)
    values = read_params(source)
    grid = values.pop("grid", None) or {}
    if not isinstance(grid, dict) or not all(isinstance(each, list) for each in grid.values()):
        raise DataError(f"{source.name}: grid should give a list per setting, such as `seed: [1, 2]`.")
    for change in changes:
        key, text = _split(change, "--set")
        _assign(values, key, text if key == "title" else parse_yaml(text, f"--set {change}"))
        grid.pop(key, None)
    for axis in grids:
        key, text = _split(axis, "--grid")
        grid[key] = parse_yaml(f"[{text}]", f"--grid {axis}")
    size = math.prod(map(len, grid.values()))
    if not 0 < size <= MAX_GRID:
        raise DataError(f"{source.name}: the grid has {size:,} points. It may have from 1 to {MAX_GRID:,}.")
    points = [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]
    runs = [_run_at(source, values, point) for point in points]
    if len({run.name.casefold() for run in runs}) < size or any(len(run.name) > _MAX_NAME for run in runs):
        return [Run(f"{source.stem}_{i}", source, run.values, run.varied) for i, run in enumerate(runs, 1)]
    return runs


def _run_at(source: Path, values: dict[str, Any], point: Mapping[str, Any]) -> Run:
    values = copy.deepcopy(values)
    for key, value in point.items():
        _assign(values, key, copy.deepcopy(value))
    varied = {key: WITHHELD if may_identify(key, value) else _as_text(value) for key, value in point.items()}
    parts = [re.sub(r"[^\w.+-]+", "-", f"{key}-{text}").strip("-.") for key, text in varied.items()]
    return Run("_".join([source.stem, *parts]), source, values, varied)


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_as_text(item)}" for key, item in value.items())
    return "null" if value is None else Path(value).name if Path(value).is_absolute() else value


def _split(assignment: str, option: str) -> tuple[str, str]:
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise DataError(f"{option} {assignment}: write KEY=VALUE, such as {option} seed=1.")
    return key.strip(), text


def _assign(values: dict[str, Any], dotted: str, value: Any) -> None:
    *parents, last = dotted.split(".")
    for key in parents:
        if values.get(key) is None:
            values[key] = {}
        if not isinstance(values[key], dict):
            raise DataError(f"Cannot set {dotted}: {key} is not a mapping. Set {key} as a whole.")
        values = values[key]
    values[last] = value
