"""The committed notebooks, params files, example pages and params reference agree with their sources."""

import ast
import re
from pathlib import Path

import nbformat
import pytest

from smcca.runner.execution import has_tag, read_notebook
from smcca.runner.params import plan_runs
from smcca.runner.settings import BaseSettings
from smcca.settings.files import notebook_names, schema_of, shipped_folder, shipped_params
from smcca.settings.validation import models_in, validate
from tools.examples import EXAMPLES
from tools.notebooks import executed_text, stale_cells
from tools.params_page import PAGE, page_text

NOTEBOOKS = shipped_folder("notebooks")
each_notebook = pytest.mark.parametrize("name", notebook_names())


def test_every_notebook_has_settings():
    assert sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb")) == notebook_names()


@each_notebook
def test_the_committed_notebook_is_fresh_executed_and_small(name):
    assert stale_cells(NOTEBOOKS / f"{name}.py") == [], f"Run `make notebooks NAMES={name}`."
    assert (NOTEBOOKS / f"{name}.ipynb").stat().st_size < 200_000


def test_a_regenerated_notebook_repeats_exactly_and_goes_stale_when_it_should(tmp_path, monkeypatch):
    monkeypatch.chdir(NOTEBOOKS.parent)  # as under make, where the working folder holds the package
    source, paired = tmp_path / "n.py", tmp_path / "n.ipynb"
    source.write_text('# %% tags=["parameters"]\na = 1\n# %%\nimport smcca\nprint(a + 1)\n')
    paired.write_text(executed_text(source))
    assert paired.read_text() == executed_text(source)
    assert nbformat.read(paired, as_version=4).cells[1].outputs[0].text == "2\n"
    assert stale_cells(source) == []
    source.write_text(source.read_text().replace("a = 1", "a = 2"))
    assert stale_cells(source) == ["a = 2"]
    nbformat.write(read_notebook(source), paired)
    assert stale_cells(source) == ["a = 2", "import smcca"]


@each_notebook
def test_the_parameters_cell_holds_only_settings(name):
    (cell,) = (c for c in read_notebook(NOTEBOOKS / f"{name}.py").cells if has_tag(c, "parameters"))
    assigned = {node.id for node in ast.walk(ast.parse(cell.source)) if isinstance(node, ast.Name)}
    assert assigned - set(schema_of(name).model_fields) == {"params"}


@each_notebook
def test_every_setting_is_described(name):
    models = [schema_of(name)]
    for model in models:
        for key, field in model.model_fields.items():
            assert field.description, f"{model.__name__}.{key}"
            models.extend(models_in(field.annotation))
    assert issubclass(models[0], BaseSettings)


@pytest.mark.parametrize("name", shipped_params())
def test_shipped_params_are_valid_and_reach_the_notebook_unchanged(name):
    assert shipped_params()[name].read_text("utf-8").startswith("# ")
    for run in plan_runs(name):
        settings = run.settings()
        injected = settings.model_dump(mode="json", by_alias=True, exclude_unset=True)
        assert validate(type(settings), injected, Path("/elsewhere"), "params") == settings


def test_the_params_reference_is_in_step():
    assert PAGE.read_text("utf-8") == page_text(), "Run `make docs`."


@each_notebook
def test_the_example_page_is_small_and_offline(name):
    page = (EXAMPLES / f"{name}.html").read_bytes()
    assert len(page) < 1_500_000
    assert not re.search(rb'<script|<link|src="(?!data:)', page)
