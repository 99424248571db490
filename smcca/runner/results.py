"""results.json: a report's headline numbers, and what they were computed from."""

import hashlib
import json
import math
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import smcca

FORMAT_VERSION = 1
RESULTS_FILE = "results.json"

_PACKAGES = ["numpy", "scipy", "pandas", "scikit-learn", "numba", "matplotlib", "seaborn", "papermill"]


def package_versions() -> dict[str, str]:
    own = {"smcca": smcca.__version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _PACKAGES}


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def json_ready(value: Any) -> Any:
    """Strict JSON types: an array or Series becomes a list, a table a list of rows, and NaN null."""
    if hasattr(value, "columns"):
        return json_ready(value.to_dict("records"))
    if hasattr(value, "tolist"):
        return json_ready(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def write_results(folder: Path, results: Mapping[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **results}, indent=2, allow_nan=False, default=str)
    (folder / RESULTS_FILE).write_text(text + "\n", encoding="utf-8")


def read_results(folder: Path) -> dict[str, Any] | None:
    """The results of the report in `folder`, or None if it holds no report of ours."""
    try:
        results = json.loads((folder / RESULTS_FILE).read_bytes())
        return results if results["format_version"] and results["versions"]["smcca"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
