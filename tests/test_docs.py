"""Every example in the manual runs, as does each in a released manual, and every link leads somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import smcca
from smcca.cli import app
from smcca.limits import LIMITS
from smcca.runner.params import Run, plan_runs
from smcca.settings.files import find_params, read_params
from smcca.settings.yaml_text import parse_yaml

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED = ROOT / "tests" / "released"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def pages_with(language):
    """Today's pages, and each released one whose examples are not all in today's."""
    pages = [page for page in PAGES if blocks(page, language)]
    current = [blocks(page, language) for page in pages]
    pages += [p for p in sorted(RELEASED.glob("*/manual/*.md")) if blocks(p, language) not in [[], *current]]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_names_everything_public():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in dir(smcca) if name not in text or getattr(smcca, name) is None] == []


def test_the_stated_limits_are_the_enforced_ones():
    text = (ROOT / "docs/methods.md").read_text(encoding="utf-8")
    assert [what for what, (limit, _) in LIMITS.items() if f"| {what} | {limit:,} |" not in text] == []


@pages_with("yaml")
def test_params_examples_are_valid(page, tmp_path):
    """An example that shows only some keys is laid over the shipped file for that page's notebook."""
    base = read_params(find_params("ukbiobank-template" if page.stem == "ukbiobank" else "cohort"))
    for text in blocks(page, "yaml"):
        values = parse_yaml(text, page.name)
        values = values if "notebook" in values else base | values
        assert Run("example", tmp_path / "example.yaml", values).settings().notebook == values["notebook"]


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/params/*.yaml")), ids=lambda path: path.name)
def test_released_params_files_are_valid(path):
    assert {run.settings().notebook for run in plan_runs(str(path))} == {read_params(path)["notebook"]}


@pages_with("text")
def test_commands_are_accepted(page, tmp_path, monkeypatch):
    """Each `smcca` line runs, up to the start of the notebook; nbval runs the notebooks themselves."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("smcca.runner.batch.make_report", lambda run, settings, place: {"summary": []})
    monkeypatch.setattr("smcca.runner.batch.update_index", lambda *arguments, create: None)
    for own in ("diet.yaml", "activity.yaml"):
        shutil.copy(find_params("nhanes"), own)
    for line in re.findall(r"^smcca (.*)", "".join(blocks(page, "text")), re.MULTILINE):
        result = CliRunner().invoke(app, shlex.split(line, comments=True))
        assert result.exit_code == 0, (line, result.output, result.exception)
