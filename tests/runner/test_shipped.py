"""The committed notebooks, params files, example pages and params reference agree with their sources."""

import ast
import re
from pathlib import Path

import pytest

from smcca.errors import DataError
from smcca.runner.execution import has_tag
from smcca.runner.pairing import read_notebook, sources
from smcca.runner.parameters_cell import RUN_VARIABLES
from smcca.runner.params import plan_runs
from smcca.runner.settings import BaseSettings
from smcca.settings.files import notebook_names, schema_of, shipped_params
from smcca.settings.validation import models_in, validate
from tools.examples import EXAMPLES
from tools.notebooks import NAMES, NOTEBOOKS, refresh
from tools.params_page import PAGE, page_text

# These repeat nothing: the data, or the limits of a simulation, bound them.
SIZES = {"array", "instance", "n", "n_components", "n_nonzero", "n_pcs", "px", "py"}
each_notebook = pytest.mark.parametrize("name", notebook_names())


def test_every_notebook_but_the_tutorial_has_settings():
    assert (
        sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))
        == NAMES
        == sorted([*notebook_names(), "tutorial"])
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_committed_notebook_is_paired_fresh_executed_and_small(name):
    script, book = (read_notebook(NOTEBOOKS / f"{name}{suffix}") for suffix in (".py", ".ipynb"))
    assert sources(script) == sources(book) == book.metadata.smcca.sources, (
        f"Run `make notebooks NAMES={name}`."
    )
    assert script.metadata.jupytext.formats == book.metadata.jupytext.formats == "ipynb,py:percent"
    assert all(cell.execution_count for cell in book.cells if cell.cell_type == "code")
    assert (NOTEBOOKS / f"{name}.ipynb").stat().st_size < 200_000


def test_regenerating_a_pair_repeats_exactly_and_discards_no_edit(tmp_path, monkeypatch):
    monkeypatch.chdir(NOTEBOOKS.parent)  # as under make, where the working folder holds the package
    script, book = tmp_path / "n.py", tmp_path / "n.ipynb"
    script.write_text("# %% [raw]\n# A note\n\n# %%\nprint(100 + 1)\n")

    def edit(path, old, new):
        path.write_text(path.read_text().replace(f"print({old}", f"print({new}"))

    refresh(script)
    first = book.read_text()
    edit(book, 100, 200)
    refresh(script)
    assert "print(200" in script.read_text()
    assert [cell.get("outputs", [{}])[0].get("text") for cell in read_notebook(book).cells] == [None, "201\n"]
    edit(script, 200, 100)
    refresh(script)
    assert book.read_text() == first
    edit(script, 100, 300)
    edit(book, 100, 400)
    with pytest.raises(DataError, match="either could hold your edit"):
        refresh(script)
    assert ("print(300" in script.read_text(), "print(400" in book.read_text()) == (True, True)


@each_notebook
def test_the_parameters_cell_holds_only_settings(name):
    (cell,) = (c for c in read_notebook(NOTEBOOKS / f"{name}.py").cells if has_tag(c, "parameters"))
    assigned = {node.id for node in ast.walk(ast.parse(cell.source)) if isinstance(node, ast.Name)}
    assert assigned - {*schema_of(name).model_fields, *RUN_VARIABLES} == set()
    assert cell.source.startswith("params = None")


@each_notebook
def test_every_setting_is_described(name):
    models = [schema_of(name)]
    for model in models:
        for key, field in model.model_fields.items():
            assert field.description, f"{model.__name__}.{key}"
            models.extend(models_in(field.annotation))
    assert issubclass(models[0], BaseSettings)


@each_notebook
def test_every_repeat_count_has_a_limit(name):
    """So that a slip such as `n_bootstrap: 1000000000` is refused before it fills the memory."""
    schema = schema_of(name).model_json_schema()

    def unbounded(kind):
        members = [*kind.get("anyOf", []), *([kind["items"]] if "items" in kind else [])]
        return (kind.get("type") == "integer" and not {"maximum", "exclusiveMaximum"} & kind.keys()) or any(
            map(unbounded, members)
        )

    models = [schema, *schema.get("$defs", {}).values()]
    counts = {key for model in models for key, kind in model.get("properties", {}).items() if unbounded(kind)}
    assert counts - SIZES == set()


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
