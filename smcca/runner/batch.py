"""Make several reports in turn. One failure does not stop the rest."""

import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from smcca.errors import DataError
from smcca.runner.folder import REPORT_FILE
from smcca.runner.index import update_index
from smcca.runner.params import Run, plan_runs
from smcca.runner.run import Workplace, make_report
from smcca.runner.settings import BaseSettings
from smcca.runner.terminal import explain, printable, tell


@dataclass
class _Failures:
    debug: bool
    names: list[str] = field(default_factory=list)
    statuses: list[int] = field(default_factory=list)

    @contextmanager
    def caught(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.debug:
                tell("".join(traceback.format_exception(error)))
            message, status = explain(error)
            self.names.append(name)
            self.statuses.append(status)
            tell(f"Error in {name}: {message}")


def make_reports(
    names: Sequence[str], changes: Sequence[str], grids: Sequence[str], place: Workplace, debug: bool = False
) -> int:
    """Return the exit status: 0, or 2 if every failure was the user's to put right, or else 1."""
    failures = _Failures(debug)
    runs = _checked_runs(names, changes, grids, failures)
    total = len(runs) + len(failures.statuses)
    for position, (run, settings) in enumerate(runs, 1):
        tell(f"Making {run.name}" + (f" ({position} of {len(runs)})" if len(runs) > 1 else ""))
        start = time.monotonic()
        with failures.caught(run.name):
            for sentence in make_report(run, settings, place)["summary"]:
                print(printable(sentence))
            path = place.out / run.name / REPORT_FILE
            print(printable(f"Wrote {path} in {time.monotonic() - start:.0f} s"), flush=True)
    if runs:
        with failures.caught("the index"):
            if index := update_index(place.out, failures.names, create=total > 1):
                print(printable(f"Wrote {index}"))
    if failures.statuses and total > 1:
        tell(f"{len(failures.statuses)} of {total} failed: {', '.join(failures.names)}")
    return min(failures.statuses, default=0)


def _checked_runs(
    names: Sequence[str], changes: Sequence[str], grids: Sequence[str], failures: _Failures
) -> list[tuple[Run, BaseSettings]]:
    """Check every params file before the first starts, so that a mistake in the last shows at once."""
    checked: dict[str, tuple[Run, BaseSettings]] = {}
    for name in dict.fromkeys(names):
        runs = []
        with failures.caught(Path(name).stem):
            runs = plan_runs(name, changes, grids)
        for run in runs:
            other = checked.get(run.name.casefold())
            with failures.caught(str(run.source) if other else run.name):
                if other:
                    raise DataError(
                        f"Its report would replace that of {other[0].source}. Rename one of them."
                    )
                checked[run.name.casefold()] = run, run.settings()
    return list(checked.values())
