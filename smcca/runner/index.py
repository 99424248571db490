"""A page that links the reports in a folder and compares their headline numbers."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from smcca.runner.folder import REPORT_FILE
from smcca.runner.results import read_results
from smcca.runner.terminal import tell
from smcca.writing import written_whole

_SIGNATURE = b'<meta name="generator" content="smcca '


def update_index(out: Path, failures: Collection[str], create: bool) -> Path | None:
    """Write index.html over all reports in `out`. Without `create`, only bring an existing one up to date."""
    path = out / "index.html"
    if path.exists() and _SIGNATURE not in path.read_bytes():
        if create:
            tell(f"{path} was not written by smcca, so it was left alone and there is no index.")
        return None
    if not out.is_dir() or not (create or path.exists()):
        return None
    with written_whole(path) as draft:
        draft.write_bytes(_index_page(out, failures).encode())
    return path


def _index_page(out: Path, failures: Collection[str]) -> str:
    from smcca.runner.page import render

    groups: dict[str, list[dict[str, Any]]] = {}
    for folder in sorted(out.iterdir(), key=_natural_order):
        if (
            folder.name not in failures
            and not folder.name.startswith(".part-")
            and (results := read_results(folder))
        ):
            groups.setdefault(results["params"]["notebook"] or "other", []).append(_row(folder.name, results))
    columns = {
        notebook: list(
            dict.fromkeys(key for part in ("grid", "numbers") for row in rows for key in row[part])
        )
        for notebook, rows in groups.items()
    }
    return render("index.html", title="Reports", groups=groups, columns=columns, failures=failures)


def _natural_order(folder: Path) -> list[str]:
    """seed-2 comes before seed-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", folder.name)]


def _row(name: str, results: Mapping[str, Any]) -> dict[str, Any]:
    from smcca.display import number_text

    def text(value: Any) -> str:
        if isinstance(value, list):
            return ", ".join(map(text, value))
        return number_text(value, ".3g" if isinstance(value, float) and abs(value) < 100 else 0)

    return {
        "name": name,
        "link": f"{quote(name)}/{REPORT_FILE}",
        "title": results["params"]["title"],
        "synthetic": results.get("synthetic", False),
        "notices": len(results["notices"]),
        "grid": results.get("grid", {}),
        "numbers": {key: text(value) for key, value in results["headline"].items()},
    }
