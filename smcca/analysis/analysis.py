"""`analyse`: one fit to a cohort, and each piece of evidence about it, computed when first asked for."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from smcca.analysis import verdicts
from smcca.analysis.loadings import loadings_matrix, loadings_table
from smcca.analysis.methods import Methods, paragraphs
from smcca.analysis.notices import notices
from smcca.analysis.results import results
from smcca.analysis.tally import Tally
from smcca.arguments import check_count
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
from smcca.models.cca import CCA
from smcca.models.fingerprint import mark
from smcca.models.multiset import MultisetCCA
from smcca.models.record import Record
from smcca.planning.sufficiency import Sufficiency, sufficiency
from smcca.words import did_you_mean, series

T = TypeVar("T")

Blocks = str | Sequence[str] | None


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
        with _keeping_warnings(self.warned):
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
                with _keeping_warnings(self.warned):
                    return compute()
            self.why_not[name] = switched_off
        except DataError as error:
            self.why_not[name] = str(error)
        return None


def analyse(
    cohort: Cohort,
    x: Blocks = None,
    y: Blocks = None,
    model: Model | None = None,
    *,
    n_resamples: int = 999,
    n_bootstrap: int = 200,
    random_state: int | None = 0,
    alpha: float = 0.05,
    n_splits: int = 5,
    n_repeats: int = 1,
    test: str = "flip",
    permutations: Table = None,
    stability: bool = True,
) -> Analysis:
    """Fit a model to a cohort, to ask whether each mode is real, how large it is, and what it is made of.

    Parameters
    ----------
    cohort : Cohort
    x, y : str or list of str, optional
        The blocks on each side. Two blocks need neither, and if one is given the other is the rest.
        With MultisetCCA each block is a side; name them in `x` to use only some.
    model : CCA, PLS, SparseCCA or MultisetCCA, default CCA()
        A copy is fitted.
    n_resamples : int
        Resamples for the test. The least possible p-value is 1 / (1 + n_resamples).
    n_bootstrap : int
        Draws for the loadings' intervals; 0 for none.
    random_state : int or None
        Seeds the tests, folds and draws.
    alpha : float
        The family-wise level at which a mode is called real.
    n_splits, n_repeats : int
        Folds for cross-validation, and how many times they are dealt.
    test, permutations
        The `method` and `permutations` of `smcca.significance`.
    stability : bool
        Whether to refit to subsamples, to judge whether the loadings replicate.

    Returns
    -------
    Analysis

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=600, px=4, py=3, sigma_u=0.5)
    >>> cohort = smcca.Cohort({"brain": data.X, "blood": data.Y}, confounds=data.confounds)
    >>> smcca.analyse(cohort, model=smcca.CCA(1)).real
    [1]
    """
    if not isinstance(cohort, Cohort):
        raise DataError(
            f"analyse needs a Cohort, not a {type(cohort).__name__}. Make one from a table for each "
            'sub-study: smcca.Cohort({"diet": A, "lipids": B}).'
        )
    check_count("n_resamples", n_resamples)
    check_count("n_bootstrap", n_bootstrap, 2 if n_bootstrap else 0)
    check_count("n_splits", n_splits, 2)
    check_count("n_repeats", n_repeats)
    if not 0 < alpha < 1:
        raise DataError(f"alpha is {alpha!r}, but must be between 0 and 1.")
    if permutations is None and alpha * (n_resamples + 1) < 1:
        raise DataError(
            f"{n_resamples} resamples cannot give a p-value as small as `alpha`, {alpha:g}. "
            "Raise `n_resamples`."
        )
    model = CCA() if model is None else model
    sides = _sides(list(cohort.blocks), x, y, isinstance(model, MultisetCCA))
    warned: list[str] = []
    with _keeping_warnings(warned):
        fitted = Fitted.of(model, cohort.aligned(sides))
    mark(fitted.model, fitted.cohort)
    return Analysis(
        cohort,
        sides,
        fitted,
        warned=warned,
        n_resamples=n_resamples,
        n_bootstrap=n_bootstrap,
        random_state=random_state,
        alpha=alpha,
        n_splits=n_splits,
        n_repeats=n_repeats,
        test_method=test,
        permutations=permutations,
        check_stability=stability,
    )


def scores_table(model: Model, cohort: Aligned) -> pd.DataFrame:
    """By ID, in columns X_1, Y_1, X_2 and so on, for everyone who has any score."""
    by_side = dict(zip(cohort.sides, model.cohort_scores(cohort), strict=True))
    columns = {
        f"{side}_{mode}": scores[mode] for mode in model.mode_labels for side, scores in by_side.items()
    }
    return pd.DataFrame(columns).dropna(how="all")


def _sides(blocks: list[str], x: Blocks, y: Blocks, multiset: bool) -> dict[str, list[str]]:
    x, y = (
        [side] if isinstance(side, str | pd.DataFrame) else [] if side is None else list(side)
        for side in (x, y)
    )
    for name in (named := x + y):
        if not isinstance(name, str):
            raise DataError(f"`x` and `y` name blocks, but one holds a {type(name).__name__}.")
        if name not in blocks:
            hint = did_you_mean(name, blocks) or f" The blocks are {series(blocks, 12)}."
            raise DataError(f"`x` or `y` names {name!r}, which is no block.{hint}")
        if named.count(name) > 1:
            raise DataError(f"The block {name!r} is named twice in `x` and `y`. Keep it on one side.")
    if multiset:
        return {name: [name] for name in named or blocks}
    if not named and len(blocks) == 2:
        x = blocks[:1]
    rest = [name for name in blocks if name not in x + y]
    if not (x or y) or not ((x or rest) and (y or rest)):
        raise DataError(
            f"`x` and `y` must each list some of the blocks: {series(blocks, 12)}. "
            "To make every block a side of its own, use multiset CCA."
        )
    return {"X": x or rest, "Y": y or rest}


@contextmanager
def _keeping_warnings(kept: list[str]) -> Iterator[None]:
    """A kept result cannot warn again, so its first warning of each kind is kept too, to show as a notice."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for warning in {each.category: each for each in reversed(caught)}.values():
        if issubclass(warning.category, UserWarning):
            kept.append(str(warning.message))
        warnings.warn(warning.message, stacklevel=4)
