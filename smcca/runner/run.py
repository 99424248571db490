"""From one run's params to its report folder."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from smcca.errors import DataError
from smcca.runner.folder import alone_in, draft_for, fingerprints, left_behind, participant_data_left, publish
from smcca.runner.kernel import Kernel, running_kernel
from smcca.runner.params import Run
from smcca.runner.results import file_hash, read_results, write_results
from smcca.runner.settings import BaseSettings
from smcca.runner.terminal import tell
from smcca.runner.withholding import shareable_cell
from smcca.settings.files import shipped_folder
from smcca.settings.validation import paths_in

REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Workplace:
    """Where reports go and are computed. None of this changes their numbers."""

    out: Path
    jobs: int | None = None
    scheduler: str | None = None


def make_report(run: Run, settings: BaseSettings, place: Workplace) -> dict[str, Any]:
    """Write `place.out / run.name`, and return its results."""
    target = (place.out / run.name).resolve()
    _check_replaceable(target, run, settings)
    source = settings.notebook_file or shipped_folder("notebooks") / f"{settings.notebook}.py"
    with draft_for(target) as draft:
        with running_kernel(_preload(settings), place.jobs) as kernel:
            # These take a second to import, which the kernel spends on its own imports.
            from smcca.runner.execution import with_parameters
            from smcca.runner.page import report_page

            notebook = _execute(source, kernel, settings, place, draft)
        results = read_results(draft)
        if results is None:
            raise DataError("The notebook wrote no results. Its last cell must call `report.finish()`.")
        saved = with_parameters(notebook, shareable_cell(settings, run.source, target))
        (draft / f"{source.stem}.ipynb").write_bytes(saved.encode())
        with alone_in(target.parent):
            _check_replaceable(target, run, settings)
            notices = _announce(participant_data_left(target, draft), results)
            (draft / REPORT_FILE).write_bytes(report_page(notebook, settings.title, notices).encode())
            results |= {
                "source": _source_mark(run, settings, target),
                "grid": run.varied,
                "files": fingerprints(draft),
            }
            write_results(draft, results)
            publish(draft, target)
    return results


def _preload(settings: BaseSettings) -> str:
    """The modules that the notebook will need, for the kernel to import before its first cell arrives."""
    fitting = ", smcca.analysis.analysis" if hasattr(settings, "blocks") else ""
    return f"smcca.runner.report, smcca.plot.figure{fitting}" if settings.notebook else ""


def _execute(source: Path, kernel: Kernel, settings: BaseSettings, place: Workplace, draft: Path) -> Any:
    from smcca.runner.execution import execute, has_tag, runnable
    from smcca.runner.pairing import read_notebook, read_pair

    notebook = runnable(read_pair(source) if settings.notebook_file else read_notebook(source))
    if not any(has_tag(cell, "parameters") for cell in notebook.cells):
        raise DataError(f"{source.name} has no cell tagged `parameters`, so it would ignore your settings.")
    parameters = {
        "params": settings.model_dump(mode="json", by_alias=True, exclude_unset=True),
        "report_folder": str(draft),
        "jobs": place.jobs,
        "scheduler": place.scheduler,
        "cache_folder": str(place.out.absolute() / ".cache"),
    }
    return execute(notebook, kernel, parameters, lambda text: tell(f"  {text}"))


def _announce(left: list[str], results: dict[str, Any]) -> list[str]:
    """Add a notice of participants' data that earlier runs left, and return it."""
    if not left:
        return []
    notice = left_behind(left)
    tell(f"  Notice: {notice}")
    results["notices"].append(notice)
    results["participant_files"] = [*results.get("participant_files", []), *left]
    return [notice]


def _source_mark(run: Run, settings: BaseSettings, target: Path) -> str:
    """Tell params files apart without naming a folder, in a way that survives a move of the whole project."""
    sources = [run.source]
    if run.source.parent == shipped_folder("params"):  # the study is then in the files that --set names
        sources = paths_in(settings.model_dump())
    ways = [
        os.path.relpath(path.resolve(), target) if path.drive == target.drive else path for path in sources
    ]
    text = "\n".join(Path(way).as_posix() for way in ways)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16] if sources else "example"


def _check_replaceable(target: Path, run: Run, settings: BaseSettings) -> None:
    """Refuse anything but nothing, an empty folder, a shipped example, or an earlier report of this study."""
    old = read_results(target)
    if old is None and (target.is_file() or (target.exists() and any(target.iterdir()))):
        problem = "exists and is not an smcca report"
    elif old and not _same_study(old, _source_mark(run, settings, target), settings):
        problem = "holds the report of another study whose params file has this name"
    else:
        return
    raise DataError(
        f"{target} {problem}, so it was left alone. "
        "Choose another --out, rename the params file, or move that folder away."
    )


def _same_study(old: dict[str, Any], mark: str, settings: BaseSettings) -> bool:
    """Whether `old` came from this params file, or from a shipped one that read no file of the user."""
    if "source" in old:
        return old["source"] in (mark, "example")
    # smcca 0.1 did not record its params file, so compare the blocks, and the files by path or content.
    before, now = old.get("params", {}), settings.model_dump()
    if any(before.get(key) != now.get(key) for key in ("notebook", "example")):
        return False
    if set(before.get("blocks") or ()) != set(now.get("blocks") or ()):
        return False
    paths = paths_in(now)
    named = {path: digest for path, digest in old.get("inputs", {}).items() if repr(path) in repr(before)}
    moved = {digest for path, digest in named.items() if Path(path) not in paths}
    return not moved or moved <= {file_hash(path) for path in paths if path.is_file()}
