"""However a run ends, the message is short, the earlier report is whole, and no process is left."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from smcca.runner.folder import files_in
from smcca.runner.results import write_results

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs process groups")

NOTEBOOK = """\
# %% tags=["parameters"]
params = None
# %% [markdown]
# ## Fitting
# %%
import os, pathlib, subprocess, time
worker = subprocess.Popen(["sleep", "100"])
pathlib.Path("pids").write_text(f"{os.getpid()} {worker.pid}")
pathlib.Path(report_folder, "half.csv").write_text("half")
"""


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def run_ending_in(smcca_command):
    def run(code):
        Path("reports/study").mkdir(parents=True)
        write_results(Path("reports/study"), {"versions": {"smcca": "0"}, "source": "example"})
        before = Path("reports/study/results.json").read_bytes()
        Path("study.yaml").write_text("notebook_file: study.py")
        Path("study.py").write_text(NOTEBOOK + code)
        status, _, message = smcca_command("report", "study.yaml")
        assert [path.name for path in Path("reports").iterdir()] == ["study"]
        assert files_in(Path("reports/study")) == ["results.json"]
        assert Path("reports/study/results.json").read_bytes() == before
        assert not any(is_running(int(pid)) for pid in Path("pids").read_text().split())
        assert message.startswith("Making study\n  Fitting\n")
        assert len(message.splitlines()) <= 4
        return status, message

    return run


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("import smcca; raise smcca.DataError('Column \\x1b[2Jage is empty.')", 2, "[2Jage is empty."),
        ("1 / 0", 1, "failed under 'Fitting' with ZeroDivisionError"),
        ("", 2, "must call `report.finish()`"),
        ("os.kill(os.getpid(), 9)", 1, "kernel died"),
        (f"raise OSError({errno.ENOSPC}, 'No space left on device')", 1, "disk is full"),
        (f"os.kill(os.getppid(), {signal.SIGINT:d}); time.sleep(100)", 130, "Stopped"),
        (f"os.kill(os.getppid(), {signal.SIGTERM:d}); time.sleep(100)", 143, "Stopped"),
    ],
    ids=["data", "bug", "unfinished", "dead kernel", "full disk", "Ctrl-C", "SIGTERM"],
)
def test_a_failure_in_the_notebook(run_ending_in, code, status, message):
    found_status, found_message = run_ending_in(code)
    assert found_status == status
    assert message in found_message
    assert "\x1b" not in found_message


def test_a_command_that_is_killed_outright_takes_its_workers_with_it(tmp_path):
    (tmp_path / "study.yaml").write_text("notebook_file: study.py")
    (tmp_path / "study.py").write_text(NOTEBOOK + "os.kill(os.getppid(), 9); time.sleep(100)")
    ended = subprocess.run([sys.executable, "-m", "smcca", "report", "study.yaml"], cwd=tmp_path)
    assert ended.returncode == -signal.SIGKILL
    pids = [int(pid) for pid in (tmp_path / "pids").read_text().split()]
    deadline = time.monotonic() + 30
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_running, pids))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_disk_that_fills_while_the_page_is_written(run_ending_in):
    status, message = run_ending_in(
        "import smcca; smcca.Report().finish()\n"
        "pathlib.Path(report_folder, 'report.html').symlink_to('/dev/full')"
    )
    assert status == 1
    assert "disk is full" in message
