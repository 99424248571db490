import os
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

import smcca
from smcca.sweep import Sweep

# Workers must be able to import a task, so it lives in a file of its own.
TASKS = """
import time
import warnings
from pathlib import Path

import numpy as np

from smcca.errors import ConvergenceWarning


def stalls(repeat, rng):
    warnings.warn("EM stopped early.", ConvergenceWarning)


def spectrum(size, repeat, rng, log=None, scale=1.0):
    if log:
        while size == 50 and Path(log, "hold").exists():
            time.sleep(0.05)
        with Path(log, "calls").open("a") as file:
            file.write(".")
    rows = rng.standard_normal((200, size)) * scale
    return {"values": np.linalg.eigvalsh(rows.T @ rows)[-2:], "undefined": None}
"""
CELLS = [{"size": size, "repeat": repeat} for size in (3, 20, 50) for repeat in range(2)]


@pytest.fixture(scope="module")
def spectrum(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    (folder / "sweep_tasks.py").write_text(TASKS)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        from sweep_tasks import spectrum

        get_reusable_executor(reuse=True).shutdown()  # workers of earlier tests cannot import the tasks
        yield spectrum


@pytest.fixture(scope="module")
def serial(spectrum):
    return Sweep(jobs=1).run(spectrum, CELLS)


def calls(log):
    return len(Path(log, "calls").read_text())


def test_a_cell_depends_on_itself_and_the_seed_alone(spectrum, serial):
    shuffled = [dict(reversed(cell.items())) for cell in CELLS[:1:-1]]
    assert Sweep(jobs=1).run(spectrum, shuffled) == serial[:1:-1]
    assert serial[0] != serial[1]
    assert Sweep(jobs=1).run(spectrum, CELLS[:1], seed=1) != serial[:1]


def test_two_processes_give_the_serial_numbers(spectrum, serial):
    assert Sweep(jobs=2).run(spectrum, CELLS) == serial


def test_a_dask_cluster_gives_the_serial_numbers(spectrum, serial):
    distributed = pytest.importorskip("distributed")
    loopback = "127.0.0.1:0"
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=loopback,
        worker_dashboard_address=loopback,
    ) as cluster:
        assert Sweep(scheduler=cluster.scheduler_address).run(spectrum, CELLS) == serial
        assert cluster.scheduler.n_tasks >= len(CELLS)


def test_a_killed_run_resumes_with_the_serial_numbers(spectrum, serial, tmp_path):
    (tmp_path / "hold").touch()
    script = (
        "from functools import partial; from smcca.sweep import Sweep; from sweep_tasks import spectrum\n"
        f"Sweep(jobs=1, cache={str(tmp_path)!r}).run(partial(spectrum, log={str(tmp_path)!r}), {CELLS})"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as run:
        deadline = time.monotonic() + 120
        while len(list(tmp_path.glob("*/*.json"))) < 4 and run.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        run.kill()
    (tmp_path / "hold").unlink()
    assert calls(tmp_path) == 4
    assert Sweep(jobs=1, cache=tmp_path).run(partial(spectrum, log=str(tmp_path)), CELLS) == serial
    assert calls(tmp_path) == 6


def test_only_a_change_or_a_damaged_file_recomputes(spectrum, tmp_path, monkeypatch):
    sweep, task, cell = Sweep(jobs=1, cache=tmp_path), partial(spectrum, log=str(tmp_path)), CELLS[:1]
    first = sweep.run(task, cell)
    assert sweep.run(task, cell) == first
    assert calls(tmp_path) == 1
    next(tmp_path.glob("*/*.json")).write_text('{"val')
    assert sweep.run(task, cell) == first
    assert calls(tmp_path) == 2
    assert sweep.run(task, cell, seed=1) != first
    assert sweep.run(partial(task, scale=np.full(3, 2.0)), cell) != first
    assert calls(tmp_path) == 4
    monkeypatch.setattr(smcca, "__version__", "99")
    assert sweep.run(task, cell) == first
    assert calls(tmp_path) == 5


def test_two_runs_can_share_a_cache(spectrum, serial, tmp_path):
    with threadpool_limits(1), ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(Sweep(jobs=1, cache=tmp_path).run, spectrum, CELLS) for _ in range(2)]
        assert [run.result() for run in runs] == [serial, serial]
    assert [path.suffix for path in tmp_path.glob("*/*")] == [".json"] * len(CELLS)


def test_warnings_reach_the_caller_once_from_workers_and_from_the_cache(spectrum, tmp_path):
    from sweep_tasks import stalls

    for _ in range(2):
        with pytest.warns(smcca.ConvergenceWarning, match="stopped early") as caught:
            assert Sweep(jobs=2, cache=tmp_path).run(stalls, [{"repeat": 0}, {"repeat": 1}]) == [None, None]
        assert len(caught) == 1


@pytest.mark.parametrize("category", [ConvergenceWarning, smcca.ConvergenceWarning])
def test_a_warning_keeps_its_class_though_another_has_its_name(category):
    with pytest.warns(category) as caught:
        Sweep(jobs=1).run(lambda rng: warnings.warn("Stopped.", category, stacklevel=1), [{}])
    assert [warning.category for warning in caught] == [category]


def test_blas_has_one_thread_inside_a_task():
    with threadpool_limits(2):
        threads = Sweep(jobs=1).run(lambda rng: [pool["num_threads"] for pool in threadpool_info()], [{}])
    assert set(threads[0]) == {1}


def test_bad_options_are_named(spectrum):
    with pytest.raises(smcca.DataError, match="jobs is 0"):
        Sweep(jobs=0)
    pytest.importorskip("distributed")
    with pytest.raises(smcca.DataError, match="No dask scheduler answers at 'nonsense://'"):
        Sweep(scheduler="nonsense://").run(spectrum, CELLS)
