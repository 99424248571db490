"""From one run's params to its report folder."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from smcca.errors import DataError
from smcca.runner.folder import claim, draft_for, locked, publish
from smcca.runner.kernel import running_kernel
from smcca.runner.params import Run
from smcca.runner.results import read_results
from smcca.runner.settings import BaseSettings
from smcca.runner.signals import signals_deferred
from smcca.runner.withholding import shareable_cell
from smcca.settings.files import shipped_folder


@dataclass(frozen=True)
class Workplace:
    """Where reports go and are computed. None of this changes their numbers."""

    out: Path
    jobs: int | None = None
    scheduler: str | None = None


def make_report(run: Run, settings: BaseSettings, place: Workplace) -> dict[str, Any]:
    """Write `place.out / run.name`, and return its results."""
    target = (place.out / run.name).resolve()
    claim(target, run.source, settings.model_dump())
    source = settings.notebook_file or shipped_folder("notebooks") / f"{settings.notebook}.py"
    with draft_for(target) as draft:
        with running_kernel(bool(settings.notebook), place.jobs) as kernel:
            from smcca.runner import execution, page, pairing  # while the kernel makes its own imports

            notebook = pairing.read_pair(source) if settings.notebook_file else pairing.read_notebook(source)
            if not any(execution.has_tag(cell, "parameters") for cell in notebook.cells):
                raise DataError(f"{source.name} has no cell tagged `parameters` to take your settings.")
            parameters = {
                "params": settings.model_dump(mode="json", by_alias=True, exclude_unset=True),
                "report_folder": draft,
                "jobs": place.jobs,
                "scheduler": place.scheduler,
                "cache_folder": str(place.out.absolute() / ".cache"),
            }
            notebook = execution.execute(notebook, kernel, parameters)
        if (results := read_results(Path(draft))) is None:
            raise DataError("The notebook wrote no results. Its last cell must call `report.finish()`.")
        saved = execution.with_parameters(notebook, shareable_cell(settings, run.source, target))
        Path(draft, f"{source.stem}.ipynb").write_bytes(saved.encode())
        with locked(target.parent), signals_deferred():
            results |= {"source": claim(target, run.source, settings.model_dump()), "grid": run.varied}
            publish(Path(draft), target, results, partial(page.report_page, notebook, settings.title))
    return results
