"""Execute a notebook with papermill, and turn its failures into short messages."""

import copy
import logging
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from smcca.errors import DataError
from smcca.runner.kernel import KERNEL_NAME, Kernel
from smcca.runner.pairing import KERNEL
from smcca.runner.signals import signals_deferred
from smcca.runner.terminal import RunError, tell

_PATIENCE_SECONDS = 600  # a first import from a network disk can take minutes
_USERS_ERRORS = ("DataError", "FileNotFoundError", "IsADirectoryError", "PermissionError")
_LESS_MEMORY = "Use fewer --jobs, fewer variables, or a machine with more memory."


def runnable(source: NotebookNode) -> NotebookNode:
    """A copy with no trace of any earlier run. Each cell's id holds its position in `source`."""
    notebook = nbformat.v4.new_notebook(metadata={"kernelspec": KERNEL})
    for position, cell in enumerate(source.cells):
        if cell.cell_type != "raw" and not has_tag(cell, "injected-parameters"):
            new = nbformat.v4.new_code_cell if cell.cell_type == "code" else nbformat.v4.new_markdown_cell
            tags = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
            notebook.cells.append(new(cell.source, id=f"cell-{position}", metadata=tags))
    return notebook


def with_parameters(executed: NotebookNode, parameters: str) -> str:
    """The text of an executed notebook, with `parameters` in place of the settings in its parameters cell.

    papermill replaces the cell that it injected, so settings left there would be lost by a rerun with `-p`.
    """
    notebook = copy.deepcopy(executed)
    del notebook.metadata["papermill"]
    notebook.cells = [cell for cell in notebook.cells if not has_tag(cell, "injected-parameters")]
    cell = next(cell for cell in notebook.cells if has_tag(cell, "parameters"))
    imports = re.findall(r"^(?:import|from) [\w., ]+$", cell.source, flags=re.MULTILINE)
    cell.source = "\n".join([*imports, parameters])
    return nbformat.writes(notebook)


def has_tag(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def marks(output: NotebookNode) -> dict[str, Any]:
    """What `Report` noted about an output: its `role`, and whether it is `volatile`."""
    return output.get("metadata", {}).get("smcca", {})


def execute(notebook: NotebookNode, kernel: Kernel, parameters: dict[str, Any]) -> NotebookNode:
    """Return an executed copy. The terminal gets each section's heading as it starts, and each notice."""
    section = ""

    def on_cell_start(cell: NotebookNode, **_: Any) -> None:
        nonlocal section
        for section in _headings(cell):
            kernel.starting.close()
            tell(f"  {section}")

    def on_cell_executed(cell: NotebookNode, **_: Any) -> None:
        kernel.starting.close()
        for output in cell.outputs:
            if marks(output).get("role") == "notice":
                tell(f"  {output.data['text/plain']}")

    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # the settings have been checked already
    try:
        # Raising inside papermill's event loop would leave it in disorder, so a signal stops the kernel.
        with signals_deferred(kernel.halt):
            executed = papermill.execute_notebook(
                runnable(notebook),
                None,
                parameters,
                kernel_name=KERNEL_NAME,
                language="python",
                progress_bar=False,
                stderr_file=sys.stderr,
                start_timeout=_PATIENCE_SECONDS,
                iopub_timeout=_PATIENCE_SECONDS,
                km=kernel,
                on_cell_start=on_cell_start,
                on_cell_executed=on_cell_executed,
            )
    except papermill.PapermillExecutionError as error:
        raise _explain(error, section) from None
    except RuntimeError as error:
        if not isinstance(error, DeadKernelError) and kernel.is_alive():
            raise
        raise RunError(f"The Python kernel died, most often for lack of memory. {_LESS_MEMORY}") from None
    for cell in executed.cells:
        if cell.cell_type == "code":  # progress bars
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return executed


def _headings(cell: NotebookNode) -> Iterator[str]:
    if cell.cell_type == "markdown":
        yield from re.findall(r"^## +(.+)$", cell.source, flags=re.MULTILINE)


def _explain(error: papermill.PapermillExecutionError, section: str) -> Exception:
    if error.ename in _USERS_ERRORS:
        return DataError(error.evalue)
    if error.ename == "OSError" and (code := re.match(r"\[Errno (\d+)\]", error.evalue)):
        return OSError(int(code[1]), os.strerror(int(code[1])))
    if error.ename.endswith(("MemoryError", "TerminatedWorkerError")):
        return RunError(f"The analysis ran out of memory, or a worker was killed. {_LESS_MEMORY}")
    where = f" under {section!r}" if section else ""
    failure = RunError(
        f"The notebook failed{where} with {error.ename}: {error.evalue}\nAdd --debug to see where."
    )
    failure.add_note(re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback)))
    return failure
