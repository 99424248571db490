"""Whole reports, timed from the command line as a user waits for them."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import yaml
from pyarrow import csv

import smcca
from benchmarks.harness import Row

Blocks = Mapping[str, pd.DataFrame]
_LIMITS = {
    "nhanes": 10,
    **dict.fromkeys(["sample_size", "literature", "stability", "simulation", "ukbiobank"]),
}


def command_seconds(params: str | Path) -> float:
    """The wall time of `smcca report` in a new process."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "smcca", "report", str(params), "--out", out]
        start = time.perf_counter()
        run = subprocess.run(command, capture_output=True, text=True)
        elapsed = time.perf_counter() - start
    if run.returncode:
        raise RuntimeError(run.stderr)
    return elapsed


def write_study(
    folder: Path, blocks_x: Blocks, blocks_y: Blocks, confounds: pd.DataFrame | None, **settings: Any
) -> Path:
    """A file for each table, without rows for those who did not take part, and their params file.

    They are CSV, but for a table of over 50,000 columns, which is an .npy file as a connectome would be.
    """

    def write(name: str, table: pd.DataFrame) -> dict[str, str]:
        if table.shape[1] > 50_000:
            np.save(folder / f"{name}.npy", table.to_numpy())
            table.index.to_frame(name="id").to_csv(folder / f"{name}-ids.csv", index=False)
            return {"file": f"{name}.npy", "ids": f"{name}-ids.csv"}
        rows = table.dropna(how="all").round(6).rename(columns=str).rename_axis("id").reset_index()
        csv.write_csv(pa.Table.from_pandas(rows, preserve_index=False), folder / f"{name}.csv")
        return {"file": f"{name}.csv"}

    params = {
        "notebook": "cohort",
        "id": "id",
        "blocks": {name: write(name, table) for name, table in {**blocks_x, **blocks_y}.items()},
        "x": list(blocks_x),
        "y": list(blocks_y),
        "confounds": None if confounds is None else write("confounds", confounds),
    }
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(params | settings, sort_keys=False))
    return path


def report_seconds(
    blocks_x: Blocks, blocks_y: Blocks, confounds: pd.DataFrame | None, **settings: Any
) -> float:
    """The wall time of a cohort report on these tables, from CSV. `settings` go into its params file."""
    with tempfile.TemporaryDirectory() as folder:
        return command_seconds(write_study(Path(folder), blocks_x, blocks_y, confounds, **settings))


def _paper_size() -> float:
    cohort = smcca.simulate_cohort(random_state=0)
    return report_seconds({"x": cohort.X}, {"y": cohort.Y}, cohort.confounds)


ROWS = [
    *(
        Row(f"smcca report {name}", limit, "s", partial(command_seconds, name))
        for name, limit in _LIMITS.items()
    ),
    Row("cohort report at paper size, from CSV", 20, "s", _paper_size),
]
