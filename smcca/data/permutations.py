"""Permutations that PALM has saved."""

from pathlib import Path

import numpy as np
import pandas as pd

from smcca.arrays import Floats
from smcca.data.header import Table
from smcca.data.keyed import read_rows
from smcca.data.ledger import Ledger
from smcca.data.tables import open_table, read_list
from smcca.errors import DataError


def read_permutations(file: Path | str, id: str | None = None) -> Floats | pd.DataFrame:
    """Read PALM's permutations, with a row for each participant and a column for each permutation.

    Parameters
    ----------
    file : path
        Row numbers with no header. `-saveperms` writes a permutation in each row, and `palm_quickperms` in
        each column; either will do.
    id : str, optional
        If the file has a header and a row for each participant: its ID column. The result is indexed by it.

    Examples
    --------
    >>> import pathlib, tempfile, smcca
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "permutations.csv")
    ...     _ = path.write_text("1,2,3\\n3,1,2\\n")
    ...     smcca.read_permutations(path).shape
    (3, 2)
    """
    path = Path(file)
    if id:
        table = Table(open_table(path, [id]), [id])
        read_rows(table, [v.positions[0] for v in table.everything], ".", True, False, Ledger())
        return pd.DataFrame({v.name: v.columns[0].parse()[0] for v in table.everything}, table.ids)
    lines = [line.replace(",", " ").replace(";", " ") for line in read_list(path)]
    try:
        matrix = np.loadtxt(lines, ndmin=2)
    except ValueError as error:
        raise DataError(
            f"Cannot read the permutations in {path.name}: {error} It must hold only row numbers; if it "
            "has a header and IDs, name their column in `id`."
        ) from None
    return matrix.T if _fit(matrix.T) > _fit(matrix) else matrix


def _fit(matrix: Floats) -> tuple[bool, bool]:
    """Whether each column holds every row once, and whether the first is unshuffled, as PALM's is."""
    each_once = (np.diff(np.sort(abs(matrix), axis=0), axis=0) == 1).all()
    return bool(each_once), bool((np.diff(matrix[:, 0]) == 1).all())
