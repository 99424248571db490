"""Regenerate and execute each committed .ipynb from its .py: python -m tools.notebooks [NAME...]"""

import sys
from pathlib import Path

import nbformat

from smcca.runner.execution import execute, marks, read_notebook
from smcca.runner.kernel import running_kernel
from smcca.runner.signals import signals_raise
from smcca.runner.terminal import tell
from smcca.settings.files import notebook_names, shipped_folder


def executed_text(source: Path) -> str:
    """The notebook run on its defaults, without figures, timings or anything else that varies by run."""
    notebook = read_notebook(source)
    with running_kernel() as kernel:
        executed = execute(read_notebook(source), kernel, {}, lambda text: tell(f"  {text}"))
    for cell, run in zip(notebook.cells, executed.cells, strict=True):
        if cell.cell_type == "code":
            cell.execution_count, cell.outputs = run.execution_count, run.outputs
            for output in cell.outputs:
                if marks(output).get("volatile") or marks(output).get("role") == "figure":
                    del output.data["text/html"]
                if "data" in output:
                    output.data.pop("image/png", None)
                    output.metadata = {}
    return nbformat.writes(notebook) + "\n"


def stale_cells(source: Path) -> list[str]:
    """The first line of each cell in which the .ipynb differs from `source`, or which it never ran."""
    wanted = read_notebook(source).cells
    found = nbformat.read(source.with_suffix(".ipynb"), as_version=4).cells
    faults = [] if len(wanted) == len(found) else [f"{len(found)} cells in place of {len(wanted)}"]
    for old, new in zip(found, wanted, strict=False):
        differs = any(old[key] != new[key] for key in ("cell_type", "source", "metadata"))
        if differs or (old.cell_type == "code" and old.source and old.execution_count is None):
            faults.append(new.source.partition("\n")[0])
    return faults


if __name__ == "__main__":
    with signals_raise():
        for name in sys.argv[1:] or notebook_names():
            tell(name)
            source = shipped_folder("notebooks") / f"{name}.py"
            source.with_suffix(".ipynb").write_bytes(executed_text(source).encode())
