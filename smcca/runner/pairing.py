"""Notebooks as jupytext pairs: a `.py` and an `.ipynb`, of which saving either in JupyterLab updates both."""

import hashlib
import json
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

from smcca.errors import DataError

KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}

_PAIRING = {
    "formats": "ipynb,py:percent",
    "cell_metadata_filter": "tags,-all",
    "notebook_metadata_filter": "-jupytext.text_representation",
}


def read_notebook(path: Path) -> NotebookNode:
    if path.suffix not in (".py", ".ipynb"):
        raise DataError(f"{path.name} is not a notebook. notebook_file takes a .py or .ipynb file.")
    try:
        return jupytext.read(path, fmt="ipynb" if path.suffix == ".ipynb" else "py:percent")
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise DataError(f"Cannot read the notebook {path}: {error}") from None


def read_pair(path: Path) -> NotebookNode:
    """The notebook at `path` or, if its twin was edited outside JupyterLab, that twin.

    File times cannot tell which is the edit, as a clone or a copy resets them.
    """
    notebook, twin = read_notebook(path), path.with_suffix(".py" if path.suffix == ".ipynb" else ".ipynb")
    if not twin.exists():
        return notebook
    both = {path.suffix: notebook, twin.suffix: read_notebook(twin)}
    script, book = both[".py"], both[".ipynb"]
    if sources(script) == sources(book) or "formats" not in book.metadata.get("jupytext", {}):
        return notebook
    written = book.metadata.get("smcca", {}).get("sources")
    if written in (sources(script), sources(book)):
        return script if written == sources(book) else book
    raise DataError(
        f"{path.name} and {twin.name} differ, and either could hold your edit. Delete the one that you do "
        "not want, or run `jupytext --sync` on the pair to keep the newer."
    )


def pair_texts(notebook: NotebookNode) -> dict[str, str]:
    """The two files by suffix. Write them in this order: jupytext distrusts a `.py` that is the older."""
    paired = nbformat.v4.new_notebook(metadata={"jupytext": _PAIRING, "kernelspec": KERNEL})
    paired.cells = [nbformat.from_dict({**cell, "id": f"cell-{i}"}) for i, cell in enumerate(notebook.cells)]
    for cell in paired.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    script = jupytext.writes(paired, fmt="py:percent")
    paired.metadata.smcca = {"sources": sources(paired)}
    return {".ipynb": nbformat.writes(paired) + "\n", ".py": script}


def sources(notebook: NotebookNode) -> str:
    """A digest of all that an author writes: the cells' kinds, text and tags."""
    cells = [
        (cell.cell_type, cell.source.strip(), cell.metadata.get("tags") or []) for cell in notebook.cells
    ]
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:16]
