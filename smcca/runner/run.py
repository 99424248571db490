"""From one run's params to its report folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from smcca.errors import DataError
from smcca.runner.folder import fingerprints, replacing
from smcca.runner.kernel import Kernel, running_kernel
from smcca.runner.params import Run
from smcca.runner.results import read_results, write_results
from smcca.runner.settings import BaseSettings
from smcca.runner.terminal import tell
from smcca.settings.files import shipped_folder

REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Workplace:
    """Where reports go and are computed. None of this changes their numbers."""

    out: Path
    jobs: int | None = None
    scheduler: str | None = None


def make_report(run: Run, settings: BaseSettings, place: Workplace) -> dict[str, Any]:
    """Write `place.out / run.name`, and return its results."""
    preload = "smcca.runner.report" if settings.notebook else ""
    with replacing(place.out / run.name) as draft:
        with running_kernel(preload, place.jobs) as kernel:
            _write_notebook_and_page(kernel, settings, place, draft)
        results = read_results(draft)
        if results is None:
            raise DataError("The notebook wrote no results. Its last cell must call `report.finish()`.")
        results |= {"grid": run.varied, "files": fingerprints(draft)}
        write_results(draft, results)
    return results


def _write_notebook_and_page(kernel: Kernel, settings: BaseSettings, place: Workplace, draft: Path) -> None:
    # These take over a second to import, which the kernel spends on its own imports.
    import nbformat

    from smcca.runner.execution import execute, has_tag, read_notebook
    from smcca.runner.page import report_page

    source = settings.notebook_file or shipped_folder("notebooks") / f"{settings.notebook}.py"
    params = settings.model_dump(mode="json", by_alias=True, exclude_unset=True)
    parameters = {
        "params": params,
        "report_folder": str(draft),
        "jobs": place.jobs,
        "scheduler": place.scheduler,
        "cache_folder": str(place.out.absolute() / ".cache"),
    }
    notebook = execute(read_notebook(source), kernel, parameters, lambda text: tell(f"  {text}"))
    # Someone who runs the saved notebook again should get the same analysis, and write nothing.
    notebook.metadata.papermill = {"parameters": {"params": params}}
    for cell in notebook.cells:
        if has_tag(cell, "injected-parameters"):
            cell.source = cell.source.partition("\nreport_folder = ")[0]
    (draft / f"{source.stem}.ipynb").write_bytes(nbformat.writes(notebook).encode())
    (draft / REPORT_FILE).write_bytes(report_page(notebook, settings.title).encode())
