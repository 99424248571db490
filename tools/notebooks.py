"""Bring each notebook's pair into step, and execute the .ipynb: python -m tools.notebooks [NAME...]"""

import sys
from pathlib import Path

from smcca.errors import DataError
from smcca.runner.execution import execute, marks
from smcca.runner.kernel import running_kernel
from smcca.runner.pairing import pair_texts, read_pair
from smcca.runner.signals import signals_raise
from smcca.runner.terminal import RunError, tell
from smcca.settings.files import shipped_folder
from smcca.writing import written_whole

NOTEBOOKS = shipped_folder("notebooks")
NAMES = sorted(path.stem for path in NOTEBOOKS.glob("*.py") if path.stem != "conftest")


def refresh(source: Path) -> None:
    """Run the notebook on its defaults. Keep no figure, timing or anything else that varies by run."""
    notebook = read_pair(source)
    with running_kernel() as kernel:
        executed = execute(notebook, kernel, {})
    runs = {cell.id: cell for cell in executed.cells if cell.cell_type == "code"}
    for position, cell in enumerate(notebook.cells):
        if run := runs.get(f"cell-{position}"):
            cell.execution_count, cell.outputs = run.execution_count, run.outputs
            for output in cell.outputs:
                if marks(output).get("volatile") or marks(output).get("role") == "figure":
                    del output.data["text/html"]
                if "data" in output:
                    output.data = {kind: data for kind, data in output.data.items() if "image/" not in kind}
                    output.metadata = {}
    for suffix, text in pair_texts(notebook).items():
        with written_whole(source.with_suffix(suffix)) as draft:
            draft.write_bytes(text.encode())


if __name__ == "__main__":
    with signals_raise():
        for name in sys.argv[1:] or NAMES:
            tell(name)
            try:
                refresh(NOTEBOOKS / f"{name}.py")
            except (DataError, RunError) as error:
                sys.exit("\n".join([str(error), *getattr(error, "__notes__", [])]))
