"""Run one function over many settings: on local cores or a dask cluster, resuming after a kill."""

import hashlib
import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import scipy
import scipy.linalg  # its BLAS must be loaded before it can be limited
from threadpoolctl import threadpool_limits

import smcca
from smcca.errors import DataError
from smcca.progress import no_progress, working
from smcca.writing import written_whole

Task = Callable[..., Any]

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Sweep:
    """Where cells are computed and kept. None of this changes their numbers."""

    jobs: int | None = None  # local processes; by default one per core
    scheduler: str | None = None  # the address of a running dask.distributed scheduler, used instead
    cache: str | Path | None = None  # the folder for finished cells; by default none are kept
    progress: bool = True

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise DataError(f"jobs is {self.jobs}. Give 1 or more, or leave it out to use every core.")

    def run(
        self, task: Task, cells: Iterable[Mapping[str, Any]], seed: int = 0, label: str = ""
    ) -> list[Any]:
        """Return `task(**cell, rng=generator)` for each cell, in order.

        `task` is a module-level function, or a `functools.partial` of one that holds data. Cells and results
        are made of JSON types and NumPy values; results always come back as JSON reads them, so an array
        becomes a list. A cell's generator depends only on `seed` and on that cell, so number any repeats.
        A kept result is reused only for the same task, data, cell, seed and package versions. A cell's
        warnings are raised again here, wherever and whenever it ran.
        """
        cells = list(cells)
        names = [_digest([seed, cell]) for cell in cells]
        folder = self._folder(task)
        results = _read_finished(folder, names) if folder else {}
        todo = {name: cell for name, cell in zip(names, cells, strict=True) if name not in results}
        if todo:
            results |= self._compute(task, todo, folder, label, len(results))
        for kind, message in dict.fromkeys(tuple(item) for name in names for item in results[name][1:]):
            warnings.warn(message, _category(kind), stacklevel=2)
        return [results[name][0] for name in names]

    def _compute(
        self, task: Task, todo: dict[str, Mapping[str, Any]], folder: Path | None, label: str, finished: int
    ) -> dict[str, list[Any]]:
        results = {}
        calls = (
            joblib.delayed(_run_cell)(task, cell, name, smcca.__version__) for name, cell in todo.items()
        )
        with (
            self._workers(len(todo)) as parallel,
            nullcontext() if self.progress else no_progress(),
            working(label or "Sweep", finished + len(todo), finished) as step,
        ):
            for name, text in parallel(calls):
                if folder:
                    with written_whole(folder / f"{name}.json") as draft:
                        draft.write_text(text, encoding="utf-8")
                results[name] = _parse(text)
                step.update()
        return results

    def _folder(self, task: Task) -> Path | None:
        if self.cache is None:
            return None
        versions = [smcca.__version__, np.__version__, scipy.__version__]
        folder = Path(self.cache) / _digest([joblib.hash(task), versions])
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @contextmanager
    def _workers(self, n_cells: int) -> Iterator[joblib.Parallel]:
        # One cell per batch, taken as it finishes, so that a kill loses only the cells that were running.
        one_by_one = {"return_as": "generator_unordered", "batch_size": 1}
        if self.scheduler is None:
            jobs = 1 if n_cells == 1 else self.jobs or joblib.cpu_count()
            yield joblib.Parallel(jobs, backend="loky", **one_by_one)
            return
        with _connect(self.scheduler) as client, joblib.parallel_config(backend="dask", client=client):
            yield joblib.Parallel(-1, **one_by_one)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise DataError("A scheduler needs dask.distributed: pip install 'smcca[cluster]'.") from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise DataError(
            f"No dask scheduler answers at {address!r} ({error}). Give the address that `dask scheduler` "
            "printed, or leave it out to use this machine's cores."
        ) from None


def _run_cell(task: Task, cell: Mapping[str, Any], name: str, version: str) -> tuple[str, str]:
    if version != smcca.__version__:
        raise DataError(
            f"A worker has smcca {smcca.__version__} but this run has {version}. Install the same on both."
        )
    with threadpool_limits(1), no_progress(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        result = task(**cell, rng=np.random.default_rng(int(name, 16)))
    raised = [(_full_name(warning.category), str(warning.message)) for warning in caught]
    return name, "\n".join(json.dumps(line, default=_plain) for line in [result, *raised])


def _full_name(category: type) -> str:
    return f"{category.__module__}.{category.__name__}"


def _category(full_name: str) -> type[Warning]:
    """Classes of warning share bare names: scikit-learn has a ConvergenceWarning too."""
    known: list[type[Warning]] = [Warning]
    for category in known:
        if _full_name(category) == full_name:
            return category
        known += category.__subclasses__()
    return UserWarning


def _parse(text: str) -> list[Any]:
    """A cell's record: its result on the first line, then a line for each warning."""
    return [json.loads(line) for line in text.split("\n")]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"A sweep's cells and results hold JSON types and NumPy values, not {type(value)}.")


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_plain).encode()).hexdigest()[:32]


def _read_finished(folder: Path, names: list[str]) -> dict[str, Any]:
    results = {}
    for name in names:
        try:
            results[name] = _parse((folder / f"{name}.json").read_text(encoding="utf-8"))
        except (FileNotFoundError, ValueError):  # not finished, or cut short by a power failure
            continue
    return results
