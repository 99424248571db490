"""What the results of inference share: a table with a row for each mode, which is how they print."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd


class ByMode(ABC):
    @abstractmethod
    def _columns(self) -> dict[str, np.ndarray]:
        """The table's (modes,) columns."""

    @abstractmethod
    def _title(self) -> str:
        """One line on what was done."""

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(self._columns())
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="mode"))

    def __repr__(self) -> str:
        return f"{self._title()}\n{self.table().to_string(float_format='{:.3g}'.format)}"
