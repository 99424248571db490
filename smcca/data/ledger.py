"""The running account of what reading leaves out or changes. It never holds an ID or a measurement."""

from collections import Counter
from typing import Literal

import pandas as pd


class Ledger:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str, str]] = Counter()
        self.notices: list[str] = []

    def add(
        self, source: str, unit: Literal["participants", "rows", "columns", "cells"], count: int, reason: str
    ) -> None:
        """A step that could drop participants is listed even if it dropped none."""
        if count or unit == "participants":
            self._counts[source, unit, reason] += int(count)

    def table(self) -> pd.DataFrame:
        rows = [(source, unit, count, reason) for (source, unit, reason), count in self._counts.items()]
        return pd.DataFrame(rows, columns=["source", "unit", "count", "reason"]).astype({"count": int})
