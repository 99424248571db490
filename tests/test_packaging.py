import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).resolve().parents[1]
STRAYS = ["params/people.csv", "params/mine.yaml", "notebooks/Untitled.ipynb", "smcca/data/export.tsv"]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("smcca", "notebooks", "params"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for name in STRAYS:
        (folder / name).write_text("private")
    return folder


@pytest.fixture(scope="module")
def wheel(sources):
    (path,) = WheelBuilder(str(sources)).build(versions=["standard"])
    with zipfile.ZipFile(path) as archive:
        yield archive


def test_the_wheel_holds_the_package_notebooks_and_params_and_nothing_else(sources, wheel):
    def files(pattern):
        paths = (path for path in sources.glob(pattern) if path.is_file() and path.name != "conftest.py")
        return {path.relative_to(sources).as_posix() for path in paths} - set(STRAYS)

    shipped = {f"smcca/{name}" for name in files("params/*") | files("notebooks/*")}
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == files("smcca/**/*") | shipped


def test_an_unpacked_wheel_finds_its_own_params_and_notebooks(wheel, tmp_path):
    wheel.extractall(tmp_path)
    program = (
        "from smcca.settings.files import *\n"
        "print(shipped_params()['nhanes'], shipped_folder('notebooks') / 'cohort.py', sep='\\n')"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    found = [Path(line) for line in output.splitlines()]
    assert found == [tmp_path / "smcca/params/nhanes.yaml", tmp_path / "smcca/notebooks/cohort.py"]
    assert all(path.is_file() for path in found)


def test_the_conda_environment_asks_for_the_same_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = {*project["dependencies"], *extras["formats"], *extras["cluster"]}
    *conda, _ = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    listed = {name.replace("-base", "") for name in conda}
    assert listed - wanted == {"pip", f"python{project['requires-python']}"}
    assert {re.split("[<>=]", name)[0] for name in wanted - listed} == {"latex2mathml", "nhanes"}
