"""One fit to a cohort, and each piece of evidence about it, computed when first asked for."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from smcca.analysis import verdicts
from smcca.analysis.loadings import loadings_matrix, loadings_table
from smcca.analysis.methods import Methods, paragraphs
from smcca.analysis.notices import keeping_warnings, notices
from smcca.analysis.results import results
from smcca.analysis.tally import Tally
from smcca.arrays import Bools, Floats
from smcca.cohort.align import Table
from smcca.cohort.checks import one_of
from smcca.cohort.cohort import Cohort
from smcca.cohort.records import Aligned
from smcca.display import Paragraph, Part, Shown
from smcca.errors import DataError
from smcca.inference.associations import Associations, associations_of
from smcca.inference.blocks import block_table
from smcca.inference.bootstrap import Bootstrap, bootstrap_of
from smcca.inference.classical import coefficients, wilks_table
from smcca.inference.cross_validation import CrossValidation, cross_validation_of
from smcca.inference.fitted import Fitted
from smcca.inference.groups import GroupComparison, comparison_of
from smcca.inference.noise import noise_correlations
from smcca.inference.sensitivity import Sensitivity, sensitivity_of
from smcca.inference.significance import Significance, significance_of
from smcca.inference.stability import Stability, stability_of
from smcca.inference.strength import strength_of
from smcca.models.base import Model
from smcca.models.record import Record
from smcca.planning.sufficiency import Sufficiency, sufficiency

T = TypeVar("T")


@dataclass(eq=False, repr=False)
class Analysis(Shown):
    """A model fitted to a cohort, with the evidence about it. `smcca.analyse` makes one.

    Each piece of evidence is computed when first asked for, and kept. One that the data cannot give
    (`held_out`, `draws`, `stability`) is None, with the reason in `why_not`. Showing an Analysis gives
    the answers and the table of modes.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=600, px=4, py=3, sigma_u=0.5)
    >>> analysis = smcca.analyse(smcca.Cohort({"brain": data.X, "blood": data.Y}), n_bootstrap=20)
    >>> list(analysis.modes.columns)
    ['p', 'r', 'lower', 'upper', 'agreement', 'verdict']
    >>> list(analysis.scores().columns[:3])
    ['X_1', 'Y_1', 'X_2']
    """

    cohort: Cohort
    sides: dict[str, list[str]]  # each side's name and its blocks
    fitted: Fitted
    _: KW_ONLY
    n_resamples: int
    n_bootstrap: int
    random_state: int | None
    alpha: float
    n_splits: int
    n_repeats: int
    test_method: str
    permutations: Table
    check_stability: bool
    warned: list[str]  # the first warning of each step so far
    why_not: dict[str, str] = field(default_factory=dict, init=False)
    associations: Associations | None = field(default=None, init=False)  # the latest of `associate`
    comparisons: dict[Hashable, GroupComparison] = field(default_factory=dict, init=False)  # of `compare`

    @property
    def model(self) -> Model:
        """The fitted estimator."""
        return self.fitted.model

    @property
    def record(self) -> Record:
        """What the fit did."""
        assert self.model.record_ is not None  # only a model loaded from an old file has none
        return self.model.record_

    @cached_property
    def counts(self) -> Tally:
        """The flow of participants and the patterns of absent blocks, as they may be published."""
        return Tally.of(self.cohort, self.fitted.cohort, self.model.counts_, self.fitted.prepared.rows)

    @cached_property
    def test(self) -> Significance:
        """Each mode's p-value, corrected over modes."""
        with keeping_warnings(self.warned):
            return significance_of(
                self.fitted, self.n_resamples, self.random_state, self.test_method, self.permutations
            )

    @cached_property
    def random_folds(self) -> CrossValidation | None:
        """Cross-validation over random folds, which keep groups together."""
        return self._optional(
            "held_out",
            lambda: cross_validation_of(self.fitted, self.n_splits, self.n_repeats, self.random_state),
        )

    @cached_property
    def across_sites(self) -> CrossValidation | None:
        """Cross-validation that leaves out one site at a time, if the cohort has sites."""
        if self.fitted.cohort.sites is None:
            return None
        return self._optional(
            "across_sites",
            lambda: cross_validation_of(self.fitted, random_state=self.random_state, by_site=True),
        )

    @property
    def held_out(self) -> CrossValidation | None:
        """`across_sites` if there is one, and otherwise `random_folds`."""
        return self.across_sites or self.random_folds

    @cached_property
    def noise(self) -> Floats:
        """Each mode's mean in-sample correlation when the sides are unrelated."""
        return noise_correlations(self.fitted, self.random_state)

    @cached_property
    def draws(self) -> Bootstrap | None:
        """The bootstrap's intervals for loadings and weights."""
        return self._optional(
            "draws",
            lambda: bootstrap_of(self.fitted, self.n_bootstrap, self.random_state),
            "" if self.n_bootstrap else "The setting `n_bootstrap` is 0.",
        )

    @cached_property
    def stability(self) -> Stability | None:
        """How well fits to separate subsamples agree."""
        return self._optional(
            "stability",
            lambda: stability_of(self.fitted, random_state=self.random_state),
            "" if self.check_stability else "The setting `stability` is false.",
        )

    @property
    def real(self) -> list[int]:
        """The modes that pass the test."""
        return (1 + np.flatnonzero(self.test.p_values <= self.alpha)).tolist()

    @property
    def readable(self) -> list[int]:
        """The modes that pass, less those shown not to replicate or to have unstable loadings."""
        refused = verdicts.NOT_REAL, verdicts.UNREPLICATED, verdicts.UNSTABLE
        return [k + 1 for k, verdict in enumerate(verdicts.readability(self)) if verdict not in refused]

    @property
    def replicates(self) -> Bools:
        """By mode, whether its held-out correlation is known to be beyond what noise gives."""
        if self.held_out is None:
            return np.zeros(self.fitted.n_modes, dtype=bool)
        return self.held_out.correlations > self.held_out.noise

    @cached_property
    def strength(self) -> pd.DataFrame:
        """By mode: `r`, the figure to quote; its 95% interval, `lower` to `upper`; `held_out`; `in_sample`.

        `informing` is how many participants really inform the mode. With sites, `held_out` is across them
        and `held_out_random` across random folds.
        """
        columns = ["r", "lower", "upper", "held_out", "in_sample", "informing"]
        table = pd.DataFrame(np.nan, self.model.mode_labels, columns).assign(
            in_sample=self.model.correlations_
        )
        if self.random_folds:
            found = strength_of(self.fitted, self.random_folds, self.random_state)
            table = table.assign(**{name: getattr(found, name) for name in columns})
        if self.across_sites:
            table["held_out_random"], table["held_out"] = table["held_out"], self.across_sites.correlations
        return table

    @cached_property
    def modes(self) -> pd.DataFrame:
        """By mode: `p`, `r` and its interval, the `agreement` of two halves' loadings, and the `verdict`."""
        table = self.strength[["r", "lower", "upper"]].copy()
        table.insert(0, "p", self.test.p_values)
        table["agreement"] = verdicts.agreement(self)
        table["verdict"] = [verdicts.VERDICTS[each] for each in verdicts.readability(self)]
        return table

    @cached_property
    def loadings(self) -> pd.DataFrame:
        """A row for each mode and variable: its loading with a 95% interval, weight and cross-loading."""
        return loadings_table(self.model, self.cohort, self.draws)

    @cached_property
    def sufficiency(self) -> Sufficiency:
        """How many participants mode 1 needs: `.to_detect` it, and `.to_read` its loadings."""
        first, found = self.strength.loc[1], bool(self.real) and self.replicates[0]
        return sufficiency(
            self.fitted,
            first["r"] if found else None,
            agreement=verdicts.agreement(self)[0],
            informing=first["informing"] if found and first["informing"] > 0 else None,
            random_state=self.random_state,
        )

    def matrix(self, block: str | None = None, mode: int = 1) -> pd.DataFrame:
        """The loadings of a block that was read from symmetric matrices, as a node-by-node matrix."""
        return loadings_matrix(self.model, self.cohort, block, mode)

    def scores(self, held_out: bool = False) -> pd.DataFrame:
        """Each participant's scores by ID, in columns X_1, Y_1, X_2 and so on; NaN without that side.

        With `held_out`, each score comes from a fit that left its participant out. Use those for any test.
        """
        if not held_out:
            return self._scores.copy()
        scores = self._folds().scores.swapaxes(1, 2)
        table = pd.DataFrame(
            scores.reshape(len(scores), -1), self.fitted.prepared.cohort.ids, self._scores.columns
        )
        return table.reindex(self._scores.index)

    @cached_property
    def blocks(self) -> pd.DataFrame:
        """By block and mode: its own held-out link with the other side, and the participants behind it."""
        return block_table(self.fitted, self._folds())

    @cached_property
    def variants(self) -> Sensitivity:
        """The record behind `sensitivity`, with any `.shortcut` that a large cohort needed."""
        decided = self.cohort.decisions(self.sides)
        as_given = (
            self.cohort.as_given().aligned(self.sides) if decided.transformed or decided.terms else None
        )
        return sensitivity_of(self.fitted, self.test, self._folds(), as_given, self.random_state)

    @property
    def sensitivity(self) -> pd.DataFrame:
        """Each mode's p-value, correlations and loadings under other choices, such as the data as given."""
        return self.variants.table

    @cached_property
    def transformed(self) -> dict[str, list[Hashable]]:
        """By block, the variables analysed that were made rank-normal, by the cohort or by the model."""
        return {
            block.name: [
                block.columns[j] for j, each in zip(block.kept, block.rank_normal or (), strict=True) if each
            ]
            for block in self.model.solution.scorer.steps.blocks
            if any(block.rank_normal or ())
        }

    def wilks(self) -> pd.DataFrame:
        """Wilks' lambda with Rao's F, for plain CCA of complete, independent data."""
        return wilks_table(self.fitted)

    def coefficients(self) -> pd.DataFrame:
        """Unstandardised coefficients: each score's change for one unit of each variable, as analysed."""
        return coefficients(self.fitted)

    def associate(self, outcomes: Table) -> pd.DataFrame:
        """Relate each mode's held-out scores to variables outside the model, given the confounds.

        `outcomes` is a table by ID, of numbers or categories, with gaps or without. The result has a row for
        each variable, side and mode, with `n`, `r`, its 95% interval, and `p`, corrected over all the rows.
        """
        cohort = self.cohort
        transform = "none" if {cohort.transform_of(name) for name in cohort.blocks} == {"none"} else "auto"
        self.associations = associations_of(
            self.fitted,
            self._folds(),
            outcomes,
            self.n_resamples,
            self.random_state,
            transform,
            cohort.adjust,
        )
        table = self.associations.table
        return table.assign(label=[cohort.label(variable) for variable in table["variable"]])

    def compare(self, by: Table) -> GroupComparison:
        """Test whether the link differs between groups: `.p_value`, and each mode in each group as `.table`.

        `by` is a label for each participant, by ID, or the name of a confound or of a column of `others`.
        """
        if isinstance(by, str):
            tables = [table for table in (self.cohort.confounds, self.cohort.others) if table is not None]
            columns = {name: table[name] for table in tables for name in table}
            one_of("by", by, list(columns))
            by = columns[by]
        found = comparison_of(self.fitted, self._folds(), by, self.n_resamples, self.random_state)
        self.comparisons[found.by] = found
        return found

    def methods(self) -> Methods:
        """The paragraphs and references for a manuscript, written from what was run."""
        return Methods(paragraphs(self))

    def to_dict(self) -> dict[str, Any]:
        """The numbers of a report's results.json."""
        return results(self)

    def parts(self) -> Iterable[Part]:
        yield from verdicts.answers(self)
        yield verdicts.modes_table(self)
        yield from (Paragraph(text, role="notice") for text in notices(self))

    @cached_property
    def _scores(self) -> pd.DataFrame:
        return scores_table(self.model, self.fitted.cohort)

    def _folds(self) -> CrossValidation:
        if self.random_folds is None:
            raise DataError(f"This needs held-out scores, which could not be had. {self.why_not['held_out']}")
        return self.random_folds

    def _optional(self, name: str, compute: Callable[[], T], switched_off: str = "") -> T | None:
        try:
            if not switched_off:
                with keeping_warnings(self.warned):
                    return compute()
            self.why_not[name] = switched_off
        except DataError as error:
            self.why_not[name] = str(error)
        return None


def scores_table(model: Model, cohort: Aligned) -> pd.DataFrame:
    """By ID, in columns X_1, Y_1, X_2 and so on, for everyone who has any score."""
    by_side = dict(zip(cohort.sides, model.cohort_scores(cohort), strict=True))
    columns = {
        f"{side}_{mode}": scores[mode] for mode in model.mode_labels for side, scores in by_side.items()
    }
    return pd.DataFrame(columns).dropna(how="all")
