"""What a notebook uses to show its findings and to keep them in the report folder."""

import base64
import inspect
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml

from smcca.display import Captioned, Digits, Paragraph, Shown, html_text, masked
from smcca.errors import DataError
from smcca.progress import working
from smcca.runner.folder import LEFT_BEHIND, participant_data
from smcca.runner.parameters_cell import RUN_VARIABLES, read_cells, resolve
from smcca.runner.results import file_hash, json_ready, package_versions, write_results
from smcca.runner.settings import BaseSettings
from smcca.runner.spreadsheet import csv_text
from smcca.runner.withholding import withheld
from smcca.settings.files import schema_of
from smcca.settings.validation import map_paths, paths_in, validate
from smcca.sweep import Sweep
from smcca.words import series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from smcca.cohort.cohort import Origin

_MOST_ALIKE = 3
_MORE_WARNINGS = "There were more warnings like these, with other numbers."
_SYNTHETIC = "This report uses synthetic data. It describes no real person and no real cohort."
_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning)


class Report:
    """A notebook's checked settings, and its way to show findings and keep them in a report folder.

    Every method takes plain text, never Markdown or HTML, so users' names can go into any of them.
    Without a `report_folder`, as in JupyterLab, everything is shown and nothing is written.

    Parameters
    ----------
    notebook : str, optional
        The shipped notebook whose settings these are. Without one, they are only `title` and `seed`.
    **parameters
        Settings, or `params` and `report_folder`, for use outside a notebook. By default they are read
        from the parameters cell, and from no other variable.

    Attributes
    ----------
    settings
        The settings, checked and with defaults filled in.
    sweep : smcca.sweep.Sweep
        Where simulations are computed and kept.

    Examples
    --------
    >>> import smcca
    >>> report = smcca.Report("cohort", params="nhanes", seed=3)
    >>> report.settings.seed, report.settings.example
    (3, 'nhanes')
    """

    def __init__(self, notebook: str | None = None, /, **parameters: Any) -> None:
        caller = inspect.currentframe().f_back.f_globals  # type: ignore[union-attr]
        cell, injected = ({}, parameters) if parameters else read_cells(caller)
        values, folder, origin = resolve(cell, injected)
        if notebook and values.setdefault("notebook", notebook) != notebook:
            raise DataError(f"{origin} is for the notebook {values['notebook']!r}, but this is {notebook!r}.")
        self.settings: Any = validate(
            schema_of(notebook) if notebook else BaseSettings, values, folder, origin
        )
        run = {**cell, **injected}
        self.sweep = Sweep(run.get("jobs"), run.get("scheduler"), run.get("cache_folder"))
        self._folder = Path(run["report_folder"]).absolute() if run.get("report_folder") else None
        self._synthetic = False
        self._names: dict[str, str] = {}
        self._written: set[str] = set()
        self._results: dict[str, Any] = {"summary": [], "notices": [], "headline": {}}
        self._said: dict[str, list[tuple[str, str]]] = {}  # by cell, so that a rerun replaces what it said
        self._running = ExitStack()
        self._start_cell()
        self._hashes: dict[Path, Future[str]] = {}
        self._hasher = ThreadPoolExecutor(1)  # a large export is hashed while the analysis goes on
        for path in paths_in(self.settings.model_dump()):
            self.add_input(path)
        if "get_ipython" in caller:
            self._listen(caller["get_ipython"]())
        if cell.get("params") and not injected and (unused := [k for k in cell if k not in RUN_VARIABLES]):
            self.say(f"The settings are those of `params`. The cell's {series(unused, 3)} went unused.")
        if (
            injected
            and cell.get("example")
            and values.get("example")
            and not {"params", "example"} & {*injected}
        ):
            self.notice("papermill was given no whole study, so this is the notebook's own example.")

    def show(self, result: Shown, volatile: bool = False) -> None:
        """Show a result's paragraphs and tables, and write each named table to tables/NAME.csv."""
        for part in result.parts():
            if isinstance(part, Captioned):
                path = self.save_table(part.name, part.frame)
                if part.max_rows:
                    caption = _caption("Table", path, part.full_caption())
                    _show(part.as_html(caption), part.as_text(), volatile=volatile)
            elif part.role == "answer":
                self.answer(part.text, part.lead)
            elif part.role == "notice":
                self.notice(f"{part.lead} {part.text}".strip())
            else:
                _show(part.as_html(), part.as_text(), volatile=volatile)

    def source(self, origin: "Origin") -> None:
        """Take in `cohort.origin`: its files, its notices, its credit, and whether it is synthetic."""
        for path in origin.inputs:
            self.add_input(path)
        if origin.synthetic:
            self.mark_synthetic()
        if origin.credit:
            self.say(origin.credit)
        for notice in origin.notices:
            self.notice(notice)

    def say(self, text: str, lead: str = "", volatile: bool = False) -> None:
        """A computed paragraph, after `lead` in bold. `volatile` marks text that differs between runs."""
        self.show(Paragraph(text, lead), volatile)

    def answer(self, text: str, lead: str = "") -> None:
        """A main finding. The page opens with these, wherever in the notebook they were computed."""
        self._cell.append(("summary", f"{lead} {text}".strip()))
        _show(Paragraph(text, lead).as_html(), self._cell[-1][1], role="answer")

    def notice(self, text: str) -> None:
        """A caveat, for the top of the page and the terminal. Python's warnings become notices too."""
        if ("notices", text) not in self._cell:
            self._cell.append(("notices", text))
            _show(Paragraph(text).as_html(), f"Notice: {text}", role="notice")

    def heading(self, text: str, level: int = 3) -> None:
        """A computed heading, such as one per pair of blocks."""
        _show(f"<h{level}>{html_text(text)}</h{level}>", text)

    def mark_synthetic(self) -> None:
        """Say at the top of the page, and in every later figure, that the data is synthetic."""
        self._synthetic = self._results["synthetic"] = True
        _show(Paragraph(_SYNTHETIC).as_html(), _SYNTHETIC, role="synthetic")

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        *,
        digits: Digits = 2,
        counts: Collection[Any] = (),
        max_rows: int = 40,
        folded: bool = False,
        volatile: bool = False,
    ) -> None:
        """Show the first `max_rows` rounded, and write all rows in full to tables/NAME.csv.

        `digits` is a number of decimals or a format (".0%"), or a dict of them by column. The columns in
        `counts` count participants, and are masked. A `folded` table opens on a click.
        """
        frame = _masked(table, counts)
        self.show(
            Captioned(frame, caption, name=name, digits=digits, max_rows=max_rows, folded=folded), volatile
        )

    def save_table(self, name: str, table: pd.DataFrame, counts: Collection[Any] = ()) -> str | None:
        """Write tables/NAME.csv and show nothing. Return that name, or None if there is no report folder."""
        return self._keep(
            "tables", name, "csv", lambda: csv_text(Captioned(_masked(table, counts), "").flat())
        )

    def save_participants(self, name: str, table: pd.DataFrame) -> None:
        """Write a table with a row for each participant, and say that the folder now holds their data."""
        if path := self.save_table(name, table):
            self._results.setdefault("participant_files", []).append(path)
            self.notice(f"{path} holds participants' IDs and values. Treat this folder as participant data.")
        else:
            self.say(f"The table of {name} was not written. Set `report_folder` in the parameters cell.")

    def figure(self, name: str, drawn: "Figure | Axes", caption: str, alt: str = "") -> None:
        """Show a figure and write it to figures/NAME.svg. `alt` describes it to a screen reader."""
        from smcca.plot.figure import svg_text

        svg = svg_text(drawn.figure.figure, self._synthetic)
        path = self._keep("figures", name, "svg", lambda: svg)
        source = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
        image = f'<img alt="{escape(alt or caption)}" src="{source}">'
        html = f"<figure>{image}<figcaption>{_caption('Figure', path, caption)}</figcaption></figure>"
        _show(html, f"Figure: {name}", role="figure")

    def file(self, name: str) -> Path | None:
        """Where to write an extra file that the settings ask for, or None when there is no report folder."""
        if self._folder is None:
            return None
        self._written.add(name)
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def record(self, **results: Any) -> None:
        """Add top-level keys to results.json. Pass counts of participants through `display.masked`."""
        self._results.update(json_ready(results))

    def headline(self, numbers: Mapping[str, Any]) -> None:
        """The few labelled numbers by which an index page compares this report with others."""
        self._results["headline"].update(json_ready(numbers))

    def add_input(self, path: Path) -> None:
        """Record the hash of an input file. Those that the settings name are recorded already."""
        if self._folder and path.is_file() and path not in self._hashes:
            self._hashes[path] = self._hasher.submit(file_hash, path)

    def finish(self) -> None:
        """End every notebook with this. It shows what the run was made from, and writes results.json."""
        if self._folder and (left := participant_data(self._folder, self._written)):
            self._results["participant_files"] = sorted({*self._results.get("participant_files", []), *left})
            self.notice(LEFT_BEHIND.format(series(left, 5)))
        params = map_paths(self.settings.model_dump(by_alias=True), lambda path: path.name)
        inputs: dict[str, str] = {}
        for path, digest in self._hashes.items():
            inputs[f"{path.name} ({len(inputs) + 1})" if path.name in inputs else path.name] = digest.result()
        provenance = {"params": withheld(params), "inputs": inputs, "versions": package_versions()}
        titled = zip(["Settings", "Input files", "Software"], provenance.values(), strict=True)
        html = "".join(_folded_yaml(title, value) for title, value in titled if value)
        _show(f"<h2>Provenance</h2>{html}", "Provenance", volatile=True)
        if self._folder:
            said = dict.fromkeys(entry for cell in self._said.values() for entry in cell)
            for key in ("summary", "notices"):
                self._results[key] = [text for kind, text in said if kind == key]
            self._folder.mkdir(parents=True, exist_ok=True)
            write_results(self._folder, self._results | json_ready(provenance))

    def _keep(self, folder: str, name: str, suffix: str, text: Callable[[], str]) -> str | None:
        """Write under a file name that is safe on any system, and that no other `name` has."""
        stem = re.sub(r"[^\w+-]+", "-", name).strip("-")[:60]
        while self._names.setdefault(f"{folder}/{stem}".casefold(), name) != name:
            stem += "_"
        relative = f"{folder}/{stem}.{suffix}"
        if not name or (path := self.file(relative)) is None:
            return None
        path.write_bytes(text().encode())
        return relative

    def _listen(self, shell: Any) -> None:
        """Take over from any earlier report: hear of each cell as it starts, and of each warning."""
        for event, method in (("pre_run_cell", self._start_cell), ("post_run_cell", self._end_cell)):
            for callback in list(shell.events.callbacks[event]):
                if isinstance(earlier := getattr(callback, "__self__", None), Report):
                    earlier._end_cell()
                    shell.events.unregister(event, callback)
            shell.events.register(event, method)
        self._running.enter_context(working("Working"))
        warnings.filterwarnings("always", category=UserWarning, append=True)  # also when a cell is rerun
        warnings.showwarning = self._show_warning

    def _start_cell(self, cell: Any = None) -> None:
        self._cell: list[tuple[str, str]] = []
        self._said[cell.cell_id or cell.raw_cell if cell else ""] = self._cell
        self._warnings: defaultdict[str, set[str]] = defaultdict(set)
        if cell:  # so that no long cell is silent, even one made of many short steps
            self._running.enter_context(working("Working"))

    def _end_cell(self, result: Any = None) -> None:
        self._running.close()

    def _show_warning(
        self, message: Any, category: Any, filename: str, lineno: int, file: Any = None, line: Any = None
    ) -> None:
        if issubclass(category, _FOR_DEVELOPERS):
            sys.stderr.write(warnings.formatwarning(message, category, filename, lineno, line))
            return
        alike = self._warnings[re.sub(r"\d[\d.,e+-]*", "", str(message))]  # as from each of many refits
        alike.add(str(message))
        self.notice(str(message) if len(alike) <= _MOST_ALIKE else _MORE_WARNINGS)


def _show(html: str, text: str, role: str = "", volatile: bool = False) -> None:
    """The plain text is what nbval compares. The page reads `role` to place the output."""
    from IPython.display import display

    bundle = {"text/html": html, "text/plain": "(differs between runs)" if volatile else text}
    display(bundle, raw=True, metadata={"smcca": {"role": role, "volatile": volatile}})


def _masked(table: pd.DataFrame, counts: Collection[Any]) -> pd.DataFrame:
    table = table.copy(deep=False)
    for column in counts:
        table[column] = pd.Series(map(masked, table[column]), index=table.index, dtype=object)
    return table


def _caption(kind: str, path: str | None, caption: str) -> str:
    """The page numbers the captions. A notebook cannot, as its cells run in any order."""
    file = f' <span class="file">{escape(path)}</span>' if path else ""
    return f'<b class="numbered">{kind}.</b> {html_text(caption)}{file}'


def _folded_yaml(title: str, value: Any) -> str:
    text = yaml.safe_dump(value, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)
    return f"<details><summary>{title}</summary><pre>{escape(text)}</pre></details>"
