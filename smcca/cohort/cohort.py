"""The Cohort: a study's tables, what is decided about them, and the account of what was left out."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from smcca.cohort import checks
from smcca.cohort.adjustment import SITE, adjusted
from smcca.cohort.align import Table, align_sides, with_ids
from smcca.cohort.copies import no_copies
from smcca.cohort.rank_normal import ranked
from smcca.cohort.records import Aligned, Block
from smcca.cohort.sampling import by_row
from smcca.cohort.tails import far_from_normal
from smcca.cohort.terms import Chosen
from smcca.display import Captioned, Paragraph, Part, Shown, count_text
from smcca.errors import DataError
from smcca.words import counted, series

TRANSFORMS = ("auto", "none", "rank-normal")
ADJUSTMENTS = ("auto", "as-given")
_BY_PARTICIPANT = ("confounds", "groups", "sites", "weights", "strata", "others")

Sides = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Origin:
    """Where a cohort's tables came from, and what reading them left out. It holds no ID or value."""

    n_listed: int | None = None  # participants in the files, before withdrawals and filters
    # A row for each thing left out, in order. Its unit is participants, rows, columns or cells.
    ledger: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["source", "unit", "count", "reason"])
    )
    notices: Sequence[str] = ()
    inputs: Sequence[Path] = ()
    credit: str = ""  # for shipped data
    synthetic: bool = False
    block_labels: Mapping[str, str] = field(default_factory=dict)
    # For a block read from symmetric matrices, its nodes. Its columns are np.triu_indices(len(nodes), 1).
    nodes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    outcomes: Sequence[str] = ()  # the columns of `Cohort.others` to relate the modes to
    compare: Sequence[str] = ()  # and those whose groups are to be compared


@dataclass(frozen=True)
class Decisions:
    """What `transform` and `adjust` did to some sides of a cohort."""

    transformed: dict[str, list[Hashable]]  # the rank-normal variables of each block that has any
    terms: list[str]  # what is adjusted for beyond the confounds as given, such as "a spline of age"


@dataclass(frozen=True, eq=False, repr=False)
class Cohort(Shown):
    """One table for each sub-study, keyed by participant.

    A cohort uses judgement where the estimators do as they are told: it tames heavy tails and adjusts
    flexibly. Both choices look at one side at a time, never at the link. `decisions` says what they were.

    Parameters
    ----------
    blocks : dict of DataFrames or arrays
        pandas objects are joined on their index, arrays by position. NaN is missing; a row that is all NaN,
        or not in the index, did not take part. A text or Categorical column gets an indicator for each
        level, unless it is an ordered Categorical.
    confounds : DataFrame, Series or array, optional
        What every variable is adjusted for. Text columns are categories.
    groups : Series, DataFrame or array, optional
        Each participant's family or sampling unit. Several columns name a unit together.
    sites : Series or array, optional
        Cross-validation leaves out one site at a time.
    weights, strata : Series or array, optional
        Survey or inverse-probability weights, on any scale, and the strata in which `groups` were sampled.
        A participant whose weight is 0 or missing is not analysed.
    labels : dict, optional
        Readable names of variables and blocks.
    transform : {"auto", "none", "rank-normal"}, or a dict of those by block
        "auto" gives the rank-normal transform to each variable with marked skew, heavy tails or a gross
        outlier. It applies to any block that a dict leaves out.
    adjust : {"auto", "as-given"}
        "auto" also adjusts for `sites`, and for the curves, categories and products of the confounds that
        predict either side.
    others : DataFrame, optional
        Variables outside the model: outcomes, and groups to compare.
    origin : Origin, optional
        What `load_study` read and left out.

    Examples
    --------
    >>> import numpy as np, smcca
    >>> rng = np.random.default_rng(0)
    >>> diet, metals = rng.normal(size=(300, 4)), rng.lognormal(size=(300, 2))
    >>> cohort = smcca.Cohort({"diet": diet, "metals": metals})
    >>> cohort.decisions().transformed
    {'metals': ['metals_0', 'metals_1']}
    """

    blocks: Mapping[str, Table]
    confounds: Table = None
    groups: Table = None
    sites: Table = None
    weights: Table = None
    strata: Table = None
    labels: Mapping[Hashable, str] = field(default_factory=dict)
    transform: str | Mapping[str, str] = "auto"
    adjust: str = "auto"
    others: Table = None
    origin: Origin = field(default_factory=Origin)

    def __post_init__(self) -> None:
        if not isinstance(self.blocks, Mapping) or not self.blocks:
            raise DataError(
                '`blocks` must be a dict with a table for each sub-study, as in {"diet": A, ...}.'
            )
        if not isinstance(self.labels, Mapping | pd.Series | None):
            raise DataError(f"`labels` is a {type(self.labels).__name__}, but must be a dict by variable.")
        blocks, extras = with_ids(self.blocks, {name: getattr(self, name) for name in _BY_PARTICIPANT})
        for name in extras.keys() - {"confounds", "others"}:
            extras[name] = extras[name].squeeze("columns")
        labels = {} if self.labels is None else dict(self.labels)
        for name, value in {"blocks": blocks, "labels": labels, **extras}.items():
            object.__setattr__(self, name, value)
        checks.one_of("adjust", self.adjust, ADJUSTMENTS)
        for name in self.transform if isinstance(self.transform, Mapping) else ():
            checks.one_of("A block in transform", name, list(blocks))
        for name in blocks:
            checks.one_of("transform", self.transform_of(name), TRANSFORMS)
        _ = self.given  # tables that cannot be joined are refused here, not in a later call

    @cached_property
    def given(self) -> Aligned:
        """Every block as it was given, each as a side. All of this cohort's arrays have its rows."""
        return align_sides(self.blocks, self.confounds, self.groups, self.sites, self.weights, self.strata)

    @property
    def ids(self) -> pd.Index:
        """Everyone in a block or in the confounds, sorted."""
        return self.given.ids

    @property
    def ledger(self) -> pd.DataFrame:
        """What reading the files left out, in order: source, unit, count and reason."""
        return self.origin.ledger

    @property
    def notices(self) -> list[str]:
        """What a reader of the results should know about the data."""
        return list(self.origin.notices)

    @property
    def rank_normal(self) -> list[str]:
        """The blocks whose transform is "rank-normal", for an estimator's setting of that name."""
        return [name for name in self.blocks if self.transform_of(name) == "rank-normal"]

    def transform_of(self, block: str) -> str:
        """One block's setting of `transform`."""
        return self.transform.get(block, "auto") if isinstance(self.transform, Mapping) else self.transform

    def block_label(self, block: str) -> str:
        """A block's readable name."""
        return str(self.labels.get(block) or self.origin.block_labels.get(block) or block)

    def label(self, variable: Hashable) -> str:
        """A variable's readable name. That of an indicator is its variable's, then its level."""
        if label := self.labels.get(variable):
            return str(label)
        name, _, level = str(variable).partition("=")
        return f"{self.labels[name]}: {level}" if level and self.labels.get(name) else str(variable)

    def as_given(self) -> "Cohort":
        """The same cohort with no transform and no further confound terms, as an estimator would see it."""
        return self._literal

    @cached_property
    def _literal(self) -> "Cohort":
        return replace(self, transform="none", adjust="as-given")

    def aligned(self, sides: Sides | None = None) -> Aligned:
        """The arrays for a fit, from each side's name and its blocks. By default each block is a side."""
        chosen = self._checked(sides)
        if chosen not in self._cache:
            given = {block.name: block for block in self.given.blocks}
            placed = [(name, side) for side, (_, names) in enumerate(chosen) for name in names]
            cohort = replace(
                self.given,
                sides=tuple(side for side, _ in chosen),
                blocks=tuple(replace(given[name], side=side) for name, side in placed),
            )
            blocks = tuple(replace(self._transformed(given[name]), side=side) for name, side in placed)
            if transformed := {block.name for block in blocks if block.maps}:
                no_copies(cohort, transformed)
            cohort = replace(cohort, blocks=blocks)
            self._cache[chosen] = adjusted(cohort) if self.adjust == "auto" else cohort
        return self._cache[chosen]

    def decisions(self, sides: Sides | None = None) -> Decisions:
        """What `transform` and `adjust` do for these sides. By default each block is a side."""
        cohort = self.aligned(sides)
        transformed = {
            block.name: [column for column, each in zip(block.columns, block.maps, strict=True) if each]
            for block in cohort.blocks
            if block.maps
        }
        terms = [term.describe(self.label) for term in cohort.confounds.terms if isinstance(term, Chosen)]
        return Decisions(transformed, ["the sites"] * (SITE in cohort.confounds.names) + terms)

    @cached_property
    def _cache(self) -> dict[Hashable, Any]:
        """Transformed blocks by name, and arrays by their sides."""
        return {}

    def _checked(self, sides: Sides | None) -> tuple[tuple[str, tuple[str, ...]], ...]:
        named = {name: [name] for name in self.blocks} if sides is None else sides
        chosen = tuple((str(s), (b,) if isinstance(b, str) else tuple(b)) for s, b in named.items())
        used = [name for _, names in chosen for name in names]
        for side, names in chosen:
            for name in names:
                checks.one_of(f"A block of {side}", name, list(self.blocks))
                if used.count(name) > 1:
                    raise DataError(f"The block {name!r} is listed twice. Put it on one side, once.")
        return chosen

    def _transformed(self, block: Block) -> Block:
        if (setting := self.transform_of(block.name)) == "none":
            return block
        if block.name not in self._cache:
            weights = None if self.given.weights is None else by_row(block, self.given.weights)
            columns = np.arange(len(block.columns))
            if setting == "auto":
                rows = (
                    np.sort(block.source[block.source >= 0]) if weights is None else np.flatnonzero(weights)
                )
                columns = far_from_normal(block.values, rows)
            self._cache[block.name] = ranked(block, columns, weights)
        return self._cache[block.name]

    def parts(self) -> list[Part]:
        """The blocks, their overlaps and what was left out. No participant's row is among them."""
        given, names = self.given, [self.block_label(name) for name in self.blocks]
        together = checks.together(given.present())
        blocks = pd.DataFrame(
            {
                "block": names,
                "variables": [table.shape[1] for table in self.blocks.values()],
                "participants": map(count_text, together.diagonal()),
                "transform": map(self.transform_of, self.blocks),
            }
        )
        text = f"A cohort of {count_text(len(given))} participants in {counted(len(names), 'block')}."
        text += " The data is synthetic." * self.origin.synthetic
        if given.confounds.names:
            text += (
                f" Confounds (adjust={self.adjust!r}): {series(map(self.label, given.confounds.names), 10)}."
            )
        if design := [name for name in _BY_PARTICIPANT[1:-1] if getattr(self, name) is not None]:
            text += f" It has {series(design)}."
        if self.others is not None:
            text += f" Outside the model: {series(map(self.label, self.others.columns), 6)}."
        parts: list[Part] = [Paragraph(text), *(Paragraph(note, role="notice") for note in self.notices)]
        parts.append(Captioned(blocks, "The blocks, and the participants who have each."))
        if len(names) > 1:
            overlaps = pd.DataFrame(together, pd.Index(names, name="block"), names).map(count_text)
            parts.append(Captioned(overlaps, "Participants who have both blocks."))
        if len(left_out := self.ledger[self.ledger["count"] > 0]):
            pairs = zip(left_out["unit"], left_out["count"], strict=True)
            counts = [f"{count:,}" if unit == "columns" else count_text(count) for unit, count in pairs]
            parts.append(
                Captioned(left_out.assign(count=counts), "What reading the files left out or changed.")
            )
        return parts
