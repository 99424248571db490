import json
import re
from pathlib import Path

import pytest

import smcca
from smcca.runner.execution import has_tag
from smcca.runner.pairing import read_notebook, sources
from smcca.runner.params import plan_runs
from smcca.settings.files import notebook_names, shipped_params


def test_version(smcca_command):
    assert smcca_command("--version") == (0, f"smcca {smcca.__version__}\n", "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no `key: value` lines"),
        ("title: A", "must name its notebook"),
        ("notebook: chort", "Did you mean 'cohort'"),
        ("notebook_file: p.yaml\nsead: 1", "Did you mean 'seed'"),
        ("notebook_file: absent.py", "Cannot read the notebook"),
        ("notebook_file: p.yaml", "is not a notebook"),
        ("notebook_file: plain.py", "no cell tagged `parameters`"),
    ],
)
def test_a_mistake_in_params_exits_with_2_and_a_few_lines(smcca_command, text, message):
    Path("p.yaml").write_text(text)
    Path("plain.py").write_text("seed = 1")
    status, _, error = smcca_command("report", "p.yaml")
    assert status == 2
    assert message in error
    assert len(error.splitlines()) <= 2


def test_a_misspelt_shipped_name_gets_the_nearest(smcca_command):
    status, _, error = smcca_command("report", "nhans")
    assert status == 2
    assert "Did you mean 'nhanes'" in error


def test_two_files_of_one_name_do_not_share_a_report(smcca_command):
    Path("out").write_text("a file in the way")
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "p.yaml").write_text("notebook_file: n.py")
    status, _, error = smcca_command("report", "a/p.yaml", "b/p.yaml", "--out", "out")
    assert status == 2
    assert "Rename one of them" in error
    assert "File exists" in error


@pytest.mark.parametrize("name", sorted({*shipped_params(), *notebook_names()}))
def test_init_writes_valid_params_whose_comments_give_the_true_defaults(smcca_command, name):
    assert smcca_command("init", name, "study")[0] == 0
    path = Path("study", f"{name}.yaml")
    before = plan_runs(str(path))[0].settings()
    head, heading, others = path.read_text("utf-8").partition("\n## Other settings")
    path.write_text(head + heading + re.sub(r"(?m)^# ", "", others), "utf-8")
    assert plan_runs(str(path))[0].settings().model_dump() == before.model_dump()


def test_init_ties_the_notebook_and_params_together_and_overwrites_nothing(smcca_command):
    name = notebook_names()[0]
    assert smcca_command("init", name, "--notebook")[0] == 0
    notebook = plan_runs(f"{name}.yaml")[0].settings().notebook_file
    (cell,) = (cell for cell in read_notebook(notebook).cells if has_tag(cell, "parameters"))
    assert cell.source.startswith(f'params = "{name}.yaml"')
    twin = read_notebook(notebook.with_suffix(".py"))
    assert (sources(twin), twin.metadata.jupytext.formats) == (
        sources(read_notebook(notebook)),
        "ipynb,py:percent",
    )
    Path(f"{name}.yaml").unlink()
    notebook.write_text("mine")
    status, _, error = smcca_command("init", name, "--notebook")
    assert (status, notebook.read_text(), Path(f"{name}.yaml").exists()) == (2, "mine", False)
    assert "exists already" in error


def test_sample_size_passes_each_option_to_the_library(smcca_command):
    options = "--px 2 --py 3 --r 0.7 --method pls --decay -1,-0.5 --power 0.8 --error 0.2 --seed 3 --json"
    status, output, _ = smcca_command("sample-size", *options.split(), "--criterion", "weight")
    wanted = smcca.sample_size(2, 3, 0.7, "pls", (-1, -0.5), 0.8, 0.2, criterion="weight", random_state=3)
    assert status == 0
    assert json.loads(output) == json.loads(json.dumps(wanted.to_dict()))


def test_sample_size_with_n_gives_the_weakest_correlation(smcca_command):
    options = "--px 2 --py 3 --n 600 --overlap 300 --design-effect 1.5 --json"
    design = ["sample-size", *options.split()]
    weakest = smcca.weakest_correlation(2, 3, 600, overlap=300, design_effect=1.5).to_dict()
    needed = smcca.sample_size(2, 3, 0.7, overlap=0.5, design_effect=1.5).to_dict()
    assert smcca_command(*design)[1] == json.dumps(weakest, indent=2) + "\n"
    both = needed | {"weakest_correlation": weakest}
    assert smcca_command(*design, "--r", 0.7)[1] == json.dumps(both, indent=2) + "\n"
    assert smcca_command(*design[:5])[0] == 2


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--r 1.5", "1.5"),
        ("--p-sm 0.2,x", "--p-sm"),
        ("--p-sm 2", "p_sm"),
        ("--p-um 2", "p_um"),
        ("--px a", "--px"),
    ],
)
def test_sample_size_refuses_an_impossible_request(smcca_command, option, message):
    status, output, error = smcca_command("sample-size", "--px", 2, "--py", 2, "--r", 0.5, *option.split())
    assert (status, output) == (2, "")
    assert message in error


def test_init_without_a_name_lists_the_choices(smcca_command):
    listed = [line.split()[0] for line in smcca_command("init")[1].splitlines()[1:]]
    assert listed == list(shipped_params())
