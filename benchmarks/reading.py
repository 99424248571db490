"""Taking 700 scattered columns from a CSV file of 25,000 columns and 20,000 rows."""

import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow.csv

from benchmarks.harness import Row, ratio
from smcca.data.load import load_study
from smcca.data.spec import StudySpec

N_ROWS, N_COLUMNS, N_WANTED = 20_000, 25_000, 700
# Form -> the share of cells that hold a value, and the quotation mark. A real export is mostly empty.
FORMS = {"sparse": (0.2, ""), "quoted as by ukbconv": (0.2, '"'), "full": (1.0, "")}

_NAMES = [f"{field}-0.0" for field in range(900_001, 900_000 + N_COLUMNS)]
_WANTED = sorted(np.random.default_rng(0).choice(_NAMES, N_WANTED, replace=False).tolist())
# Linux's own record, as getrusage would count the parent's peak too.
_PEAK = """
import re, sys
from smcca.data.load import load_study
from smcca.data.spec import StudySpec
load_study(StudySpec.model_validate_json(sys.stdin.read()))
print(int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) * 1024)
"""


def write_export(path: Path, n_rows: int, filled: float, quote: str) -> None:
    rng = np.random.default_rng(0)
    rows = [
        ",".join(f"{quote}{f'{value:.3f}' if chance < filled else ''}{quote}" for value, chance in cells)
        for cells in np.stack([rng.normal(size=(50, N_COLUMNS - 1)), rng.random((50, N_COLUMNS - 1))], axis=2)
    ]
    with path.open("w") as file:
        file.write(",".join(f"{quote}{name}{quote}" for name in ["eid", *_NAMES]) + "\n")
        file.writelines(f"{quote}{1_000_000 + i}{quote},{rows[i % len(rows)]}\n" for i in range(n_rows))


def _plain(path: Path) -> pyarrow.Table:
    """pyarrow's own call, which checks no ID or code."""
    options = {
        "read_options": pyarrow.csv.ReadOptions(block_size=2**24),
        "convert_options": pyarrow.csv.ConvertOptions(include_columns=["eid", *_WANTED]),
    }
    return pyarrow.csv.read_csv(path, **options)


@cache
def measure(form: str, n_rows: int = N_ROWS) -> dict[str, float]:
    """smcca's time over pyarrow's; and its peak memory in GB, in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "export.csv"
        write_export(path, n_rows, *FORMS[form])
        spec = StudySpec.model_validate({"file": path, "blocks": {"wanted": {"columns": _WANTED}}})
        peak = subprocess.check_output([sys.executable, "-c", _PEAK], input=spec.model_dump_json(), text=True)
        return {"ratio": ratio(partial(load_study, spec), partial(_plain, path), 3), "GB": int(peak) / 1e9}


def _ratio(form: str) -> float:
    return measure(form)["ratio"]


ROWS = [
    *(
        Row(
            f"700 of 25,000 columns, {form}",
            1.25,
            "x the plain call of pyarrow",
            partial(_ratio, form),
        )
        for form in FORMS
    ),
    Row("700 of 25,000 columns, peak memory", 1.0, "GB", lambda: max(measure(form)["GB"] for form in FORMS)),
]
