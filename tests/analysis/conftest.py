import json
import warnings
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from smcca.runner import report as report_module
from smcca.runner.execution import has_tag
from smcca.runner.pairing import read_notebook
from smcca.settings.files import shipped_folder

QUICK = {"n_resamples": 99, "n_bootstrap": 20}


def write_params(folder, tables, **settings):
    """A CSV for each table. One named for a setting, such as confounds, is that; the rest are blocks."""
    params = {"notebook": "cohort", "id": "id", "blocks": {}}
    for name, table in tables.items():
        table.rename_axis("id").to_csv(folder / f"{name}.csv")
        part = {"file": f"{name}.csv"} | (
            {"column": table.columns[0]} if name in ("groups", "sites", "weights") else {}
        )
        if name in ("confounds", "groups", "sites", "weights", "outcomes"):
            params[name] = part | settings.pop(name, {})
        else:
            params["blocks"][name] = part | settings.pop(f"block_{name}", {})
    params |= settings if settings.get("notebook") == "replication" else QUICK | settings
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(params, sort_keys=False), "utf-8")
    return path


@pytest.fixture(scope="session")
def params_file():
    return write_params


def run_cells(params, until=None, **variables):
    """Run a params file's notebook in this process, which saves starting a kernel. Returns its variables."""
    name = yaml.safe_load(params.read_text("utf-8"))["notebook"]
    variables["params"] = str(params)
    for cell in read_notebook(shipped_folder("notebooks") / f"{name}.py").cells:
        if cell.cell_type == "code" and not has_tag(cell, "parameters") and until not in variables:
            exec(cell.source, variables)
    return variables


@pytest.fixture
def shown(monkeypatch):
    """The text of all that a report has shown."""
    texts = []
    monkeypatch.setattr(report_module, "_show", lambda html, text, **_: texts.append(" ".join(text.split())))
    return texts


@pytest.fixture
def analysis_of(shown):
    """From a params file to the Analysis that its notebook makes."""
    return lambda params: run_cells(params, until="analysis")["analysis"]


@pytest.fixture
def analyse(tmp_path, analysis_of):
    """The same from tables and settings, through CSV files."""
    return lambda tables, **settings: analysis_of(write_params(tmp_path, tables, **settings))


@dataclass
class Page:
    folder: Path
    text: str
    results: dict


@pytest.fixture
def run_notebook(shown):
    def run(params):
        folder = params.parent / "out"
        with warnings.catch_warnings():
            warnings.simplefilter("default")
            run_cells(params, report_folder=str(folder))
        return Page(folder, "\n".join(shown), json.loads((folder / "results.json").read_text()))

    return run
