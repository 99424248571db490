"""The synthetic UK Biobank export as one table."""

import pandas as pd

from smcca.data import synthetic


def synthetic_export(n):
    """Every column, spelled as ukbconv spells a CSV file."""
    source = synthetic.source(n)
    columns = source.columns(range(len(source.header))).values()
    return pd.DataFrame({column.name: column.cells.to_pandas() for column in columns})
