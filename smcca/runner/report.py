"""What a notebook uses to show its findings and to keep them in the report folder."""

import base64
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from html import escape
from pathlib import Path
from typing import Any, Generic, TypeVar

import pandas as pd
import yaml
from IPython.display import display
from matplotlib.figure import Figure

from smcca import tables
from smcca.analysis.manuscript.masking import masked_message
from smcca.plot import theme
from smcca.runner.parameters_cell import settings_from
from smcca.runner.results import file_hash, json_ready, package_versions, write_results
from smcca.runner.settings import BaseSettings
from smcca.runner.validation import map_paths
from smcca.sweep import Sweep

S = TypeVar("S", bound=BaseSettings)

_MOST_ALIKE = 3
_SYNTHETIC = "This report uses synthetic data. It describes no real person and no real cohort."
_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning)


class Report(Generic[S]):
    """Made once, after the parameters cell: `report = Report(Settings, globals())`.

    Every method takes plain text, never Markdown or HTML, so users' names can go into any of them.
    Without a `report_folder`, as in JupyterLab, everything is shown and nothing is written.
    """

    def __init__(self, model: type[S], variables: Mapping[str, Any]) -> None:
        first_time = not any(isinstance(value, Report) for value in variables.values())
        self.settings = settings_from(model, variables, first_time)
        self.sweep = Sweep(variables.get("jobs"), variables.get("scheduler"), variables.get("cache_folder"))
        self._folder = Path(folder) if (folder := variables.get("report_folder")) else None
        self._synthetic = False
        self._warnings: defaultdict[str, set[str]] = defaultdict(set)
        self._names: dict[str, str] = {}
        self._numbers: dict[str, dict[str, int]] = {"Table": {}, "Figure": {}}
        self._results: dict[str, Any] = {"summary": [], "notices": [], "headline": {}}
        self._hashes: dict[Path, Future[str]] = {}
        self._hasher = ThreadPoolExecutor(1)  # a large export is hashed while the analysis goes on
        map_paths(self.settings.model_dump(), self.add_input)
        theme.use_theme()
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the browser draws the text
        warnings.showwarning = self._show_warning

    def say(self, text: str, lead: str = "", volatile: bool = False) -> None:
        """A computed paragraph, after `lead` in bold. `volatile` marks text that differs between runs."""
        _show(_paragraph(text, lead), f"{lead} {text}".strip(), volatile=volatile)

    def answer(self, text: str, lead: str = "") -> None:
        """A main finding. The page opens with these, wherever in the notebook they were computed."""
        self._results["summary"].append(f"{lead} {text}".strip())
        _show(_paragraph(text, lead), self._results["summary"][-1], role="answer")

    def notice(self, text: str) -> None:
        """A caveat, for the top of the page and the terminal. Python's warnings become notices too."""
        if text not in self._results["notices"]:
            self._results["notices"].append(text)
            _show(_paragraph(text, ""), f"Notice: {text}", role="notice")

    def heading(self, text: str, level: int = 3) -> None:
        """A computed heading, such as one per pair of blocks."""
        _show(f"<h{level}>{escape(text)}</h{level}>", text)

    def mark_synthetic(self) -> None:
        """Say at the top of the page, and in every later figure, that the data is synthetic."""
        self._synthetic = self._results["synthetic"] = True
        _show(_paragraph(_SYNTHETIC, ""), _SYNTHETIC, role="synthetic")

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        *,
        digits: tables.Digits = 2,
        counts: Collection[Any] = (),
        max_rows: int = 40,
        folded: bool = False,
        volatile: bool = False,
    ) -> None:
        """Show the first `max_rows` rounded, and write all rows in full to tables/NAME.csv.

        `digits` is a number of decimals or a format (".0%"), or a dict of them by column. The columns in
        `counts` count participants, and are masked. A `folded` table opens on a click.
        """
        flat = tables.flatten(table, counts)
        path = self._keep("tables", name, "csv", tables.csv_text(flat))
        rows = tables.rounded(flat.head(max_rows), digits)
        if len(flat) > max_rows:
            caption += f" The first {max_rows} of {len(flat):,} rows are shown."
        heading = self._caption("Table", path, caption)
        body = f'<div class="scroll">{tables.rows_html(rows)}</div>'
        outer, inner = ("details", "summary") if folded else ("figure", "figcaption")
        html = f'<{outer} class="table"><{inner}>{heading}</{inner}>{body}</{outer}>'
        _show(html, f"{caption}\n{tables.rows_text(rows)}", volatile=volatile)

    def save_table(self, name: str, table: pd.DataFrame, counts: Collection[Any] = ()) -> None:
        """Write tables/NAME.csv and show nothing."""
        self._keep("tables", name, "csv", tables.csv_text(tables.flatten(table, counts)))

    def figure(self, name: str, figure: Figure, caption: str, alt: str = "") -> None:
        """Show a figure and write it to figures/NAME.svg. `alt` describes it to a screen reader."""
        svg = theme.svg_text(figure, self._synthetic)
        path = self._keep("figures", name, "svg", svg)
        source = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
        image = f'<img alt="{escape(alt or caption)}" src="{source}">'
        html = f"<figure>{image}<figcaption>{self._caption('Figure', path, caption)}</figcaption></figure>"
        _show(html, f"Figure: {name}", role="figure")

    def file(self, name: str) -> Path | None:
        """Where to write an extra file that the settings ask for, or None when there is no report folder."""
        if self._folder is None:
            return None
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def record(self, **results: Any) -> None:
        """Add top-level keys to results.json. Pass counts of participants through `tables.masked`."""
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
        if unshown := sum(max(len(alike) - _MOST_ALIKE, 0) for alike in self._warnings.values()):
            self.notice(f"There were {unshown:,} more warnings like these, with other numbers.")
        versions = package_versions()
        hashes = {path: future.result() for path, future in self._hashes.items()}
        params = self.settings.model_dump(by_alias=True)
        shown = {
            "Settings": map_paths(params, lambda path: path.name),
            "Input files": [{path.name: digest} for path, digest in hashes.items()],
            "Software": versions,
        }
        html = "".join(_folded_yaml(title, value) for title, value in shown.items() if value)
        _show(f"<h2>Provenance</h2>{html}", "Provenance", volatile=True)
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
            inputs = {str(path): digest for path, digest in hashes.items()}
            provenance = {"params": json_ready(params), "versions": versions, "inputs": inputs}
            write_results(self._folder, self._results | provenance)

    def _keep(self, folder: str, name: str, suffix: str, text: str) -> str:
        """Write under a file name that is safe on any system, and that no other `name` has."""
        stem = re.sub(r"[^\w+-]+", "-", name).strip("-")[:60]
        while self._names.setdefault(f"{folder}/{stem}".casefold(), name) != name:
            stem += "_"
        relative = f"{folder}/{stem}.{suffix}"
        if path := self.file(relative):
            path.write_bytes(text.encode())
        return relative

    def _caption(self, kind: str, path: str, caption: str) -> str:
        number = self._numbers[kind].setdefault(path, len(self._numbers[kind]) + 1)
        return f'<b>{kind} {number}.</b> {escape(caption)} <span class="file">{escape(path)}</span>'

    def _show_warning(
        self, message: Any, category: Any, filename: str, lineno: int, file: Any = None, line: Any = None
    ) -> None:
        if not issubclass(category, _FOR_DEVELOPERS):
            alike = self._warnings[re.sub(r"\d[\d.,e+-]*", "", str(message))]  # as from each of many refits
            alike.add(str(message))
            if len(alike) <= _MOST_ALIKE:
                return self.notice(masked_message(message))
        sys.stderr.write(warnings.formatwarning(message, category, filename, lineno, line))


def _show(html: str, text: str, role: str = "", volatile: bool = False) -> None:
    """The plain text is what nbval compares. The page reads `role` to place the output."""
    # JupyterLab would read text between dollar signs as mathematics, but not across elements.
    html = re.sub(r"<[^>]*>|\$", lambda found: "<span>$</span>" if found[0] == "$" else found[0], html)
    bundle = {"text/html": html, "text/plain": "(differs between runs)" if volatile else text}
    display(bundle, raw=True, metadata={"smcca": {"role": role, "volatile": volatile}})


def _paragraph(text: str, lead: str) -> str:
    return f"<p><strong>{escape(lead)}</strong> {escape(text)}</p>" if lead else f"<p>{escape(text)}</p>"


def _folded_yaml(title: str, value: Any) -> str:
    text = yaml.safe_dump(value, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)
    return f"<details><summary>{title}</summary><pre>{escape(text)}</pre></details>"
