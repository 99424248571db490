"""A rerun replaces what smcca wrote, touches nothing else, and never takes another study's folder."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from smcca.errors import DataError
from smcca.runner.folder import alone_in, draft_for, files_in, fingerprints, participant_data_left, publish
from smcca.runner.params import plan_runs
from smcca.runner.results import file_hash, write_results
from smcca.runner.run import _check_replaceable, _source_mark
from smcca.runner.signals import Stopped, signals_raise

STUDY = "notebook: cohort\nid: id\nblocks: {a: {file: a.csv}, b: {file: b.csv}}\n"


def report(target, text, names=("report.html",), **results):
    """Publish files that hold `text`, and return the participants' data that stays."""
    with draft_for(target) as draft:
        for name in names:
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(f"{text} {name}")
        results = {"versions": {"smcca": "0"}, "files": fingerprints(draft), "inputs": {}} | results
        write_results(draft, results)
        left = participant_data_left(target, draft)
        write_results(draft, results | {"participant_files": left})
        publish(draft, target)
    return left


def contents(target):
    return {n: (target / n).read_text().split()[0] for n in files_in(target) if n != "results.json"}


@pytest.fixture
def target(tmp_path):
    report(tmp_path / "study", "old", ["report.html", "model.npz", "tables/scores.csv"])
    return tmp_path / "study"


def test_a_new_report_drops_the_old_ones_files_but_keeps_the_users(target):
    (target / "notes").mkdir()
    (target / "notes/mine.txt").write_text("mine")
    (target / "report.html").write_text("edited")
    assert report(target, "new") == []
    assert contents(target) == {
        "report.html": "new",
        "earlier-report.html": "edited",
        "notes/mine.txt": "mine",
    }
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_the_folder_its_modes_and_its_empty_folders_stay(target):
    (target / ".git/refs").mkdir(parents=True)
    modes = {target: 0o700, target / "tables": 0o750, target / "report.html": 0o600}
    for path, mode in modes.items():
        path.chmod(mode)
    inode = target.stat().st_ino
    report(target, "new", ["report.html", "tables/modes.csv"])
    assert {path: path.stat().st_mode & 0o777 for path in modes} == modes
    assert (target.stat().st_ino, (target / ".git/refs").is_dir()) == (inode, True)


@pytest.mark.parametrize("name", ["tables/scores.csv", "renamed.csv", "my scores.xlsx"])
def test_participant_data_that_stays_is_announced_on_every_run(target, name):
    (target / "tables/scores.csv").rename(target / name)
    if "scores" in name:
        (target / name).write_text("edited")
    assert [report(target, "new"), report(target, "newer")] == [[name], [name]]
    (target / name).unlink()
    assert report(target, "newest") == []


def test_an_input_from_the_old_report_is_kept_on_every_run(target):
    for _ in range(2):
        report(target, "new", inputs={"model.npz": file_hash(target / "model.npz")})
        assert contents(target) == {"report.html": "new", "model.npz": "old"}


def test_a_list_of_files_cannot_reach_outside_the_folder(target):
    (outside := target.parent / "data.csv").write_text("data")
    write_results(target, {"versions": {"smcca": "0"}, "files": {"../data.csv": file_hash(outside)}})
    report(target, "new")
    assert outside.exists()


def test_a_signal_waits_until_every_file_is_in(target):
    with pytest.raises(Stopped), signals_raise(), alone_in(target.parent):
        signal.raise_signal(signal.SIGTERM)
        report(target, "new")
    assert contents(target) == {"report.html": "new"}


def test_the_draft_of_a_killed_run_is_deleted_and_that_of_a_live_one_is_not(target):
    code = "import sys; from smcca.runner.folder import *\nwith draft_for(Path(sys.argv[1])): os._exit(0)"
    subprocess.run([sys.executable, "-c", code, target], check=True)
    assert len(list(target.parent.iterdir())) == 2
    with draft_for(target) as live:
        report(target, "new")
        assert set(target.parent.iterdir()) == {target, live}


def study(folder, data):
    folder.mkdir(parents=True)
    for name in ("a.csv", "b.csv"):
        (folder / name).write_text(data + name)
    (folder / "cohort.yaml").write_text(STUDY)
    return folder / "cohort.yaml"


def check(target, params, changes=()):
    (run,) = plan_runs(str(params), changes)
    _check_replaceable(target, run, run.settings())
    return _source_mark(run, run.settings(), target)


@pytest.mark.parametrize("name", ["out", "out/data.csv", "out/results.json"])
def test_what_is_not_a_report_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"format_version": 1}')
    with pytest.raises(DataError, match="not an smcca report"):
        check(tmp_path / "out", "nhanes")


def test_a_second_study_of_one_name_is_refused_and_a_moved_project_is_not(tmp_path):
    first, second = study(tmp_path / "p/first", "1"), study(tmp_path / "p/second", "1")
    target = tmp_path / "p/reports/cohort"
    report(target, "first", source=check(target, first))
    check(target, first, ["seed=2"])
    for other in (second, "nhanes"):
        with pytest.raises(DataError, match=r"another study.*--out"):
            check(target, other)
    (tmp_path / "p").rename(tmp_path / "q")
    check(tmp_path / "q/reports/cohort", tmp_path / "q/first/cohort.yaml")


def test_only_a_shipped_report_on_shipped_data_gives_way_to_any_other(tmp_path):
    target = tmp_path / "reports/nhanes"
    report(target, "example", source=check(target, "nhanes"))
    own = [f"blocks.diet.file={tmp_path / 'a.csv'}"]
    report(target, "mine", source=check(target, "nhanes", own))
    check(target, "nhanes", own)
    with pytest.raises(DataError, match="another study"):
        check(target, "nhanes", [f"blocks.diet.file={tmp_path / 'b.csv'}"])


def test_a_folder_of_the_first_release_is_told_by_its_files(tmp_path):
    first, second = study(tmp_path / "first", "1"), study(tmp_path / "second", "2")
    files = {name: first.with_name(f"{name}.csv") for name in "ab"}
    blocks = {name: {"file": str(path)} for name, path in files.items()}
    params = {"notebook": "cohort", "example": None, "blocks": blocks}
    target = tmp_path / "reports/cohort"
    report(target, "old", params=params, inputs={str(path): file_hash(path) for path in files.values()})
    assert "source" not in json.loads((target / "results.json").read_text())
    check(target, Path(shutil.copytree(first.parent, tmp_path / "moved"), first.name))
    files["a"].write_text("a newer export")
    check(target, first)
    with pytest.raises(DataError, match="another study"):
        check(target, second)
