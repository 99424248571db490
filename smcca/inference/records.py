"""What the results of inference share: a table with a row for each mode, which is how they show."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import ClassVar

import numpy as np
import pandas as pd

from smcca.display import Captioned, Part, Shown


class ByMode(Shown):
    _MEANINGS: ClassVar[Mapping[str, str]] = {}  # a sentence on each column

    @abstractmethod
    def _columns(self) -> dict[str, np.ndarray]:
        """The table's (modes,) columns."""

    @abstractmethod
    def _title(self) -> str:
        """One line on what was done."""

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(self._columns())
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="mode"))

    def parts(self) -> Iterable[Part]:
        return [Captioned(self.table(), self._title(), digits=3, meanings=self._MEANINGS)]
