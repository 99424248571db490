"""One look for every figure: its size, colours and type."""

import textwrap
import unicodedata
from typing import Any

from cycler import cycler

# Okabe and Ito's colours, which readers with any common colour-blindness can tell apart.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
AMBER, SKY, INK, GREY = "#E69F00", "#56B4E9", "#222222", "#8C8C8C"
PALETTE = [BLUE, ORANGE, GREEN, PINK, AMBER, SKY, INK, GREY]
PALE, FAINT = "#D8DDE3", "#ECEFF2"  # for bands, and for grid lines
SEQUENTIAL = "viridis_r"
DIVERGING = "RdBu_r"
WIDTH = 5.0  # inches: a journal's column and a half. On a phone, 9-point text is then 9 pixels high.

LITERAL_TEXT: dict[Any, Any] = {
    "text.parse_math": False,  # a variable may be named with dollar signs
    "text.usetex": False,
}
STYLE = LITERAL_TEXT | {
    "axes.axisbelow": True,
    "axes.edgecolor": "#555555",
    "axes.labelsize": 9.5,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "figure.labelsize": 9.5,
    "figure.titlesize": 10,
    "figure.titleweight": "bold",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],  # the first comes with matplotlib
    "font.size": 9,
    "grid.color": FAINT,
    "legend.columnspacing": 1.2,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "pdf.fonttype": 42,  # TrueType: journals refuse the default, Type 3
    "ps.fonttype": 42,
    "savefig.dpi": 300,
    "svg.fonttype": "none",  # text stays editable, and files small
    "svg.hashsalt": "smcca",
    "xtick.major.size": 3,
    "ytick.major.size": 3,
}


def label(text: object, width: int = 30, lines: int = 1) -> str:
    """A user's name for a tick, title or legend, on at most `lines` lines of `width` usual letters."""
    printable = "".join(" " if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in str(text))
    width = round(width / max(1, sum(map(_breadth, printable)) / (len(printable) or 1)))
    wrapped = textwrap.wrap(printable, width) or [""]
    rest = " ".join(printable.split())
    for line in wrapped[: lines - 1]:
        rest = rest.removeprefix(" ".join(line.split())).lstrip()
    if len(rest) > width:  # long names often differ only at their ends
        tail = width // 3
        rest = f"{rest[: width - tail - 1]}\N{HORIZONTAL ELLIPSIS}{rest[-tail:]}"
    return "\n".join([*wrapped[: lines - 1], rest]).rstrip()


def _breadth(character: str) -> float:
    """Roughly, in lower-case letters."""
    if character in "MWmw@%" or unicodedata.east_asian_width(character) in "WF":
        return 1.8
    return 0.6 if character in " fijlrtI.,:;()" else 1.25 if character.isupper() else 1
