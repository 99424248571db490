"""One cohort's analysis: the fit, and each piece of evidence about it, computed when first asked for."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from smcca.analysis.manuscript.loadings import loadings_table
from smcca.analysis.manuscript.masking import masked_message
from smcca.arrays import Floats
from smcca.cohort.align import align_sides
from smcca.cohort.missingness import Missingness, describe_missingness
from smcca.data.load import load_study
from smcca.data.spec import StudySpec
from smcca.errors import DataError
from smcca.inference.bootstrap import Bootstrap, bootstrap_of
from smcca.inference.cross_validation import CrossValidation, cross_validation_of
from smcca.inference.fitted import Fitted
from smcca.inference.noise import noise_correlations
from smcca.inference.significance import Significance, significance_of
from smcca.inference.stability import Stability, stability_of
from smcca.runner.schemas.cohort import PalmMatrix, Settings

T = TypeVar("T")

_ADD_IDS = "Add a header and a column of IDs to its file, and name that column in `id`"


class Analysis:
    """Reads the study and fits the model. Each result equals the library function's for the same seed.

    A piece of evidence that the model or data cannot give is None, with the reason in `why_not`.
    """

    def __init__(self, settings: Settings) -> None:
        sides = settings.sides()
        used = {name: settings.blocks[name] for names in sides.values() for name in names}
        self.settings = settings
        self.study = study = load_study(settings.model_copy(update={"blocks": used}))
        tables = {side: {name: study.blocks[name] for name in names} for side, names in sides.items()}
        self.cohort = align_sides(tables, study.confounds, study.groups, study.sites)
        self.fitted = Fitted.of(settings.unfitted(study.rank_normal, settings.seed), self.cohort)
        self.model = self.fitted.model
        self.modes: list[int] = self.model.mode_labels.tolist()
        self.two_sided = settings.method != "multiset"
        self.by_site = settings.sites is not None
        self.why_not: dict[str, str] = {}

    @cached_property
    def missingness(self) -> Missingness:
        return describe_missingness(self.study.blocks, self.study.confounds, random_state=self.settings.seed)

    @cached_property
    def test(self) -> Significance | None:
        if not self.two_sided:
            return None
        settings = self.settings
        matrix = settings.permutations and _read_permutations(settings.permutations)
        try:
            return significance_of(self.fitted, settings.n_resamples, settings.seed, settings.test, matrix)
        except DataError as error:  # its remedies are worded for Python
            text = str(error).replace('method="flip"', "`test: flip`")
            raise DataError(text.replace("Pass it as a DataFrame indexed by ID", _ADD_IDS)) from None

    @cached_property
    def held_out(self) -> CrossValidation:
        return self.cross_validate(self.fitted)

    @cached_property
    def noise(self) -> Floats:
        """Each mode's mean in-sample correlation when the sides are unrelated."""
        return noise_correlations(self.fitted, self.settings.seed)

    @cached_property
    def draws(self) -> Bootstrap | None:
        n, seed = self.settings.n_bootstrap, self.settings.seed
        return self._optional(
            "draws", not n and "n_bootstrap is 0", lambda: bootstrap_of(self.fitted, n, seed)
        )

    @cached_property
    def stability(self) -> Stability | None:
        return self._optional(
            "stability",
            not self.settings.stability and "the setting stability is false",
            lambda: stability_of(self.fitted, random_state=self.settings.seed),
        )

    @cached_property
    def loadings(self) -> pd.DataFrame:
        return loadings_table(self.study, self.model, self.draws)

    @property
    def real(self) -> list[int]:
        """The modes that pass the test or, where there is none, replicate along with all before them."""
        if self.test is None:
            passes = np.logical_and.accumulate(self.held_out.correlations > self.held_out.noise)
        else:
            passes = self.test.p_values <= self.settings.alpha
        return [mode for mode, passed in zip(self.modes, passes, strict=True) if passed]

    @property
    def dimensions(self) -> list[int]:
        """Each side's variables, or the principal components kept of them."""
        solution = self.model.solution
        return solution.criterion.dimensions(np.bincount(solution.side).tolist())

    @property
    def most_modes(self) -> int:
        return min(self.dimensions)

    def replicates(self, mode: int) -> bool:
        """Whether its held-out correlation is beyond what noise gives."""
        return bool(self.held_out.correlations[mode - 1] > self.held_out.noise[mode - 1])

    def cross_validate(self, fitted: Fitted) -> CrossValidation:
        settings = self.settings
        return cross_validation_of(fitted, settings.n_splits, settings.n_repeats, settings.seed, self.by_site)

    def _optional(self, name: str, switched_off: str | bool, compute: Callable[[], T]) -> T | None:
        try:
            if self.two_sided and not switched_off:
                return compute()
            self.why_not[name] = str(switched_off) if self.two_sided else "that needs a model with two sides"
        except DataError as error:
            self.why_not[name] = masked_message(error)
        return None


def _read_permutations(source: PalmMatrix) -> Floats | pd.DataFrame:
    if source.id:
        spec = StudySpec.model_validate({"id": source.id, "blocks": {"permutations": {"file": source.file}}})
        return load_study(spec).blocks["permutations"]
    try:
        return np.loadtxt(source.file, delimiter=",", ndmin=2, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise DataError(
            f"Cannot read the permutations in {source.file.name}: {error} It must hold only row numbers and "
            "commas; if it has a header and IDs, name their column in `id`."
        ) from None
