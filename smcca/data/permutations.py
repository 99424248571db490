"""Permutations that PALM has saved."""

from pathlib import Path

import numpy as np
import pandas as pd

from smcca.arrays import Floats
from smcca.data.keyed import read_keyed
from smcca.data.ledger import Ledger
from smcca.data.selection import Header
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
        header = Header(open_table(path, [id]), [id])
        table = read_keyed(header, [v.positions[0] for v in header.everything], ".", True, False, Ledger())
        columns = {v.name: table.of(v)[0].parse()[0] for v in header.everything}
        return pd.DataFrame(columns, table.ids)
    try:
        matrix = np.loadtxt([line.replace(",", " ").replace(";", " ") for line in read_list(path)], ndmin=2)
    except DataError:
        raise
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
