import signal
import subprocess
import sys
from pathlib import Path

import pytest

from smcca.errors import DataError
from smcca.runner.folder import _work_prefix, files_in, fingerprints, replacing
from smcca.runner.results import write_results
from smcca.runner.signals import Stopped, signals_raise


def fill(folder, text, names=("report.html",), inputs=()):
    for name in names:
        (folder / name).write_text(text)
    write_results(
        folder, {"versions": {"smcca": "0"}, "files": fingerprints(folder), "inputs": list(map(str, inputs))}
    )


def publish(target, *content, **options):
    with replacing(target) as draft:
        fill(draft, *content, **options)


def contents(target):
    return {name: (target / name).read_text() for name in files_in(target) if name != "results.json"}


@pytest.fixture
def target(tmp_path):
    publish(tmp_path / "study", "old", ["report.html", "model.npz"])
    return tmp_path / "study"


def test_a_new_report_drops_the_old_ones_files_but_keeps_the_users(target):
    (target / "notes").mkdir()
    (target / "notes/mine.txt").write_text("mine")
    (target / "report.html").write_text("edited")
    publish(target, "new")
    assert contents(target) == {
        "report.html": "new",
        "earlier-report.html": "edited",
        "notes/mine.txt": "mine",
    }
    assert list(target.parent.iterdir()) == [target]


def test_an_input_from_the_old_report_is_kept_on_every_run(target):
    for _ in range(2):
        publish(target, "new", inputs=[target / "model.npz"])
        assert contents(target) == {"report.html": "new", "model.npz": "old"}


@pytest.mark.parametrize("name", ["study", "study/data.csv", "study/results.json"])
def test_what_is_not_a_report_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"format_version": 1}')
    with pytest.raises(DataError, match="not an smcca report"):
        publish(tmp_path / "study", "new")
    assert files_in(tmp_path) == [name]


def test_a_linked_folder_stays_a_link(target, tmp_path):
    (tmp_path / "link").symlink_to(target)
    publish(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert contents(target) == {"report.html": "new"}


def meddle(monkeypatch, action):
    """Run `action` once, at the moment when the old report is out and the new one not yet in."""
    rename = Path.rename

    def renamed(path, to):
        if path.name == "new":
            monkeypatch.undo()
            action()
        return rename(path, to)

    monkeypatch.setattr(Path, "rename", renamed)


def test_a_failed_swap_puts_the_old_report_back(target, monkeypatch):
    meddle(monkeypatch, target.stat)  # it is absent, so this raises
    with pytest.raises(FileNotFoundError):
        publish(target, "new")
    assert contents(target) == {"report.html": "old", "model.npz": "old"}


def test_a_signal_waits_for_the_swap(target, monkeypatch):
    meddle(monkeypatch, lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(Stopped), signals_raise():
        publish(target, "new")
    assert contents(target) == {"report.html": "new"}


def test_two_runs_that_finish_together_leave_one_whole_report(target, monkeypatch):
    (target / "mine.txt").write_text("mine")
    meddle(monkeypatch, lambda: publish(target, "other", ["report.html", "other.csv"]))
    publish(target, "new")
    assert contents(target) == {"report.html": "new", "mine.txt": "mine"}
    assert list(target.parent.iterdir()) == [target]


def test_the_next_run_recovers_from_one_killed_in_mid_swap(target):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        work = target.with_name(f"{_work_prefix(target)}{ended.pid}-x")
    (work / "new").mkdir(parents=True)
    target.rename(work / "old-00")
    with pytest.raises(ZeroDivisionError), replacing(target):
        raise ZeroDivisionError
    assert contents(target) == {"report.html": "old", "model.npz": "old"}
    assert list(target.parent.iterdir()) == [target]
