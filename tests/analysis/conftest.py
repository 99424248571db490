import json
import warnings
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from smcca.analysis.analysis import Analysis
from smcca.runner import report as report_module
from smcca.runner.execution import has_tag, read_notebook
from smcca.runner.params import plan_runs
from smcca.runner.shipped import shipped_folder

QUICK = {"n_resamples": 99, "n_bootstrap": 20}


def write_params(folder, tables, **settings):
    """A CSV for each table. Those named confounds, groups or sites are that; the rest are blocks."""
    params = {"notebook": "cohort", "id": "id", "blocks": {}}
    for name, table in tables.items():
        table.rename_axis("id").to_csv(folder / f"{name}.csv")
        part = {"file": f"{name}.csv"} | ({"column": table.columns[0]} if name in ("groups", "sites") else {})
        if name in ("confounds", "groups", "sites"):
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


@pytest.fixture
def analyse(tmp_path):
    """From tables and settings, through CSV files and a params file, to a fitted Analysis."""
    return lambda tables, **settings: Analysis(
        plan_runs(str(write_params(tmp_path, tables, **settings)))[0].settings()
    )


@dataclass
class Page:
    folder: Path
    text: str
    results: dict


@pytest.fixture
def run_notebook(monkeypatch):
    """Run a params file's notebook in this process, which saves starting a kernel."""

    def run(params):
        shown, folder = [], params.parent / "out"
        monkeypatch.setattr(report_module, "display", lambda bundle, **_: shown.append(bundle["text/plain"]))
        name = yaml.safe_load(params.read_text("utf-8"))["notebook"]
        variables = {"params": str(params), "report_folder": str(folder)}
        with warnings.catch_warnings():
            warnings.simplefilter("default")
            for cell in read_notebook(shipped_folder("notebooks") / f"{name}.py").cells:
                if cell.cell_type == "code" and not has_tag(cell, "parameters"):
                    exec(cell.source, variables)
        return Page(folder, "\n".join(shown), json.loads((folder / "results.json").read_text()))

    return run
