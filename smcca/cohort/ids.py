"""Participant IDs: one spelling for each, and the outer join over tables."""

import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal

import numpy as np
import pandas as pd

from smcca.arrays import Ints
from smcca.errors import DataError

_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0+")
_R_EXPONENT = re.compile(r"\d(\.\d+)?e\+\d\d")  # R writes the ID 100000 as 1e+05


def _spelling(value: object) -> str:
    text = str(value).strip()
    text = text if text.isascii() else unicodedata.normalize("NFKC", text)  # such as full-width digits
    if "e+" in text and _R_EXPONENT.fullmatch(text):
        text = format(Decimal(text), "f")
    if "." in text and (whole := _WHOLE_FLOAT.fullmatch(text)):
        return whole[1]
    return text


def canonical_ids(index: pd.Index | pd.Series) -> pd.Index:
    """Spell IDs as text, so that 17, 17.0 and " 17" match while 007 stays 007. A missing ID becomes ""."""
    if isinstance(index, pd.MultiIndex):
        return pd.Index(["|".join(map(_spelling, parts)) for parts in index], dtype=str)
    index = pd.Index(index)
    pairs = zip(index.tolist(), index.isna().tolist(), strict=True)
    return pd.Index(
        ["" if absent else _spelling(value) for value, absent in pairs], dtype=str, name=index.name
    )


def join_ids(indexes: Mapping[str, pd.Index]) -> tuple[pd.Index, dict[str, Ints]]:
    """Outer-join the tables' IDs, sorted, so that nothing random depends on the order of rows.

    Returns the IDs, each as it was first given, and for each table the position of each of its rows.
    """
    tables = list(indexes.values())
    first = tables[0]
    whole = all(isinstance(index.dtype, np.dtype) and index.dtype.kind == "i" for index in tables)
    if whole and first.is_monotonic_increasing and first.is_unique and all(map(first.equals, tables[1:])):
        return first, dict.fromkeys(indexes, np.arange(len(first)))

    keys = [index if whole else canonical_ids(index) for index in tables]
    for name, key in zip(indexes, keys, strict=True):
        if not whole and (key == "").any():
            raise DataError(f"Row {np.argmax(key == '') + 1} of {name} has no ID. Give it one or remove it.")
        if not key.is_unique:
            raise DataError(
                f"The ID {key[key.duplicated()][0]} is repeated in {name}. Keep one row per participant."
            )
    codes, unique = keys[0].append(keys[1:]).factorize(sort=True)
    # Shorter first, so that numeric IDs sort alike as text and as numbers.
    order = np.arange(len(unique)) if whole else np.argsort(unique.str.len().to_numpy(), kind="stable")
    positions = np.argsort(order)[codes]
    ids = first.append(tables[1:])[np.unique(positions, return_index=True)[1]]
    ends = np.cumsum([len(index) for index in tables])[:-1]
    return ids, dict(zip(indexes, np.split(positions, ends), strict=True))
