import subprocess
import sys

import nbformat
from nbclient import NotebookClient

from smcca.plot.theme import label

START = """
from smcca.plot.figure import panel, svg_text, themed

@themed
def line(height=1, *, ax=None):
    ax = panel(ax, height)
    ax.plot([0, 1])
    return ax
"""


def test_a_figure_shows_once_in_a_kernel_with_pyplot_or_without():
    cells = {
        "line()": [110],
        "figure = line(2)": [220],
        "figure": [220],
        "line(2)\nline(3)\nline(1)": [220, 330, 110],
        "display(line(2))\nNone": [220],
        "svg = svg_text(line(), False)": [],
    }
    pyplot = "import matplotlib.pyplot as plt\nline(ax=plt.subplots(figsize=(2, 1))[1])"
    sources = [START, *cells, pyplot, *cells]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(notebook, timeout=120).execute()
    images = [[out for out in cell.outputs if "image/png" in out.get("data", ())] for cell in notebook.cells]
    heights = [[out.metadata.get("image/png", {}).get("height") for out in shown] for shown in images]
    assert heights == [[], *cells.values(), [None], *cells.values()]


def test_drawing_loads_neither_pyplot_nor_seaborn():
    program = "import sys, smcca; [getattr(smcca.plot, n) for n in smcca.plot.__all__]; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"seaborn", "matplotlib.pyplot"} & set(loaded.stdout.split())


def test_a_long_name_keeps_both_its_ends():
    name = "Mean FA in superior longitudinal fasciculus on FA skeleton (left)"
    assert label(name, 24, lines=2) == "Mean FA in superior\nlongitudinal fa…n (left)"
    assert label("a\x00b\n") == "a b"
