"""A Cohort under the attribute names that smcca.reporting reads."""

from typing import Any

from smcca.cohort.cohort import Cohort


class Study(Cohort):
    def __getattr__(self, name: str) -> Any:
        if name == "rank_normal":
            return [block for block, how in dict(self.transform).items() if how == "rank-normal"]  # type: ignore
        return getattr(object.__getattribute__(self, "origin"), name)
