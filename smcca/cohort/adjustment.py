"""`adjust="auto"`: the sites, and the further terms of the confounds that predict either side.

Terms are tried in stages, each given what the earlier ones kept: categories and splines; finer splines;
products of pairs; and splines by binary confounds. Every test is of one block, never of the link.
"""

from collections.abc import Collection, Hashable
from dataclasses import replace
from itertools import combinations

import numpy as np

from smcca.arrays import Floats
from smcca.cohort.confounds import Confounds, Design
from smcca.cohort.records import Aligned
from smcca.cohort.term_test import MOST_VARIABLES, Panel, unit_columns
from smcca.cohort.terms import Categories, Chosen, Indicators, Linear, Product, Spline
from smcca.display import SMALLEST_COUNT
from smcca.threads import own_threads

SITE = "(site)"  # the name of the confound that holds a cohort's sites

LEVEL = 0.01  # of the test of one term against one side
_LEVEL_FOR_A_STAGE = 0.05  # shared among its terms, where they are many
_MOST_CATEGORIES = 30
_KNOTS = (5, 9, 17, 33)
_MOST_IN_PRODUCTS = 12  # confounds; those that predict the blocks best
_WIDEST_TERM = 60  # columns
_MOST_COLUMNS = 200  # that terms may add
_ROWS_PER_COLUMN = 4  # of the overlap, for each column of the whole design
_FEWEST = 20  # rows, to test anything on

Factor = Linear | Indicators
Candidate = tuple[Chosen, ...]  # terms that are kept together or not at all


def adjusted(cohort: Aligned) -> Aligned:
    """The cohort with its sites among the confounds, and with the terms that its blocks call for."""
    if not any(_is_site(cohort, j) for j in range(len(cohort.confounds.names))):
        cohort = with_sites(cohort)
    usable = cohort.confounds.complete() & (True if cohort.weights is None else cohort.weights > 0)
    terms = _choose(cohort.take(np.flatnonzero(usable)))
    return replace(cohort, confounds=replace(cohort.confounds, terms=terms))


def with_sites(cohort: Aligned) -> Aligned:
    """The cohort with its sites, if it has any, as the text confound SITE.

    Those who have no site and only one side, as when the site is a scanner's, make a level of their own.
    Anyone else without a site lacks a confound.
    """
    given, sites = cohort.confounds, cohort.sites
    if sites is None or SITE in given.names:
        return cohort
    unknown = np.where(cohort.in_overlap(), np.nan, len(sites.categories))
    confounds = replace(
        given,
        names=(*given.names, SITE),
        values=np.column_stack([given.values, np.where(sites.codes < 0, unknown, sites.codes)]),
        levels=(*given.levels, (*sites.categories, "(none)")),
    )
    return replace(cohort, confounds=confounds)


def _is_site(cohort: Aligned, j: int) -> bool:
    """Whether a text confound already tells the sites apart."""
    if cohort.sites is None or cohort.confounds.levels[j] is None:
        return False
    known = ~np.isnan(level := cohort.confounds.values[:, j])
    pairs = level[known] * (len(cohort.sites.categories) + 1) + cohort.sites.codes[known]
    return len(np.unique(pairs)) == len(np.unique(level[known]))


def candidate_terms(confounds: Confounds) -> Candidate:
    """Without any test, the terms that these rows easily afford, but for those that the confounds have."""
    confounds = confounds.take(np.flatnonzero(confounds.complete()))
    if len(confounds.values) < _FEWEST:
        return ()
    numeric = _numeric(confounds).items()
    curves = [term for name, c in numeric if (term := _categories(name, c) or _spline(name, c, _KNOTS[0]))]
    factors = _factors(confounds, curves)[:_MOST_IN_PRODUCTS]
    further = [*_products(confounds, factors), *_splines_by(confounds, factors, curves)]
    terms = list(dict.fromkeys(term for each in [tuple(curves), *further] for term in each))
    widths = np.cumsum([term.columns(confounds.take(np.arange(1))).shape[1] for term in terms])
    room = min(len(confounds.values) // 10, _MOST_COLUMNS // 2)
    return tuple(t for t, end in zip(terms, widths, strict=True) if end <= room and t not in confounds.terms)


def _choose(cohort: Aligned) -> Candidate:
    """Choose on a cohort in which everyone has every confound."""
    overlap = int(cohort.in_overlap().sum())
    if not cohort.confounds.names or overlap < _FEWEST:
        return ()
    with own_threads():
        search = _Search(cohort, overlap)
        if not search.panels:
            return ()
        search.curves()
        search.products()
    return tuple(search.terms)


class _Search:
    """Forward selection, on a sample of the participants."""

    def __init__(self, cohort: Aligned, overlap: int) -> None:
        rng = np.random.default_rng(0)
        self.everyone = cohort.confounds.take(np.flatnonzero(cohort.present().any(axis=1)))
        # An effect makes a false mode only once it explains about 1 / sqrt(n) of both sides, and
        # a sample of this size finds far less than that.
        most = max(10_000, int(40 * len(cohort) ** 0.5))
        turn = rng.permutation(len(cohort))
        samples = [np.sort(turn[block.source[turn] >= 0][:most]) for block in cohort.blocks]
        tested = np.unique(np.concatenate(samples))
        self.confounds = replace(cohort.confounds.take(tested), terms=())
        self.panels = []
        for block, rows in zip(cohort.blocks, samples, strict=True):
            if len(rows) >= _FEWEST:
                columns = np.sort(np.random.default_rng(0).permutation(len(block.columns))[:MOST_VARIABLES])
                values = block.values[np.ix_(block.source[rows], columns)]
                groups = None if cohort.groups is None else cohort.groups[rows]
                self.panels.append(Panel.of(np.searchsorted(tested, rows), values, groups))
        self.given = Design.fit(self.confounds)[1]
        smallest = min((len(panel.rows) for panel in self.panels), default=0)
        affordable = min(overlap // _ROWS_PER_COLUMN, smallest // 2) - self.given.shape[1]
        self.room = min(affordable, _MOST_COLUMNS)
        self.terms: dict[Chosen, Floats] = {}
        self.residuals = [panel.given(self.given) for panel in self.panels]

    def curves(self) -> None:
        """For each numeric confound, its categories, or else a spline with as many knots as help."""
        numeric = _numeric(self.everyone)
        self.keep([(term,) for name, column in numeric.items() if (term := _categories(name, column))])
        for n_knots in (3,) if len(self.everyone.values) < 100 else _KNOTS:
            kept = {term.name: term for term in self.terms if isinstance(term, Categories | Spline)}
            if n_knots > _KNOTS[0]:
                numeric = {name: numeric[name] for name in numeric if name in kept}
            numeric = {name: c for name, c in numeric.items() if not isinstance(kept.get(name), Categories)}
            splines = [_spline(name, column, n_knots) for name, column in numeric.items()]
            self.keep([(spline,) for spline in splines if spline])
            numeric = {s.name: numeric[s.name] for s in splines if s and s in self.terms}

    def products(self) -> None:
        """Products of pairs, and then a separate spline for each level of a binary confound."""
        factors = _factors(self.everyone, self.terms)
        if len(factors) > _MOST_IN_PRODUCTS:
            factors = self._strongest(factors)
        self.keep(_products(self.everyone, factors))
        self.keep(_splines_by(self.everyone, factors, self.terms))

    def _strongest(self, factors: list[Factor]) -> list[Factor]:
        def explained(factor: Factor) -> float:
            columns = factor.columns(self.confounds)
            return sum(float(np.mean((unit_columns(columns[p.rows]).T @ p.values) ** 2)) for p in self.panels)

        order = np.argsort([-explained(factor) for factor in factors], kind="stable")
        return [factors[i] for i in np.sort(order[:_MOST_IN_PRODUCTS])]

    def keep(self, candidates: list[Candidate]) -> None:
        """Add those that predict any block, the clearest first, while the rows can afford them."""
        candidates = [new for each in candidates if (new := tuple(t for t in each if t not in self.terms))]
        if not candidates or self.room <= 0:
            return
        columns = {term: term.columns(self.confounds) for each in candidates for term in each}
        widths = [sum(columns[term].shape[1] for term in each) for each in candidates]
        stacked = unit_columns(np.concatenate([columns[term].T for each in candidates for term in each]).T)
        p = np.min([residual.p_values(stacked, widths) for residual in self.residuals], axis=0)
        p *= len(self.residuals)  # two tests of each block, and two sides
        before = self.terms
        for i in np.argsort(p, kind="stable"):
            if p[i] < min(LEVEL, _LEVEL_FOR_A_STAGE / len(candidates)):
                finer = {term.name for term in candidates[i] if isinstance(term, Spline)}
                terms = {
                    t: c for t, c in self.terms.items() if not (isinstance(t, Spline) and t.name in finer)
                }
                terms |= {term: columns[term] for term in candidates[i]}
                if sum(each.shape[1] for each in terms.values()) <= self.room:
                    self.terms = terms
        if self.terms is not before:
            design = np.hstack([self.given, *self.terms.values()])
            self.residuals = [panel.given(design) for panel in self.panels]


def _numeric(confounds: Confounds) -> dict[Hashable, Floats]:
    names = confounds.names
    return {name: confounds.values[:, j] for j, name in enumerate(names) if confounds.levels[j] is None}


def _categories(name: Hashable, column: Floats) -> Categories | None:
    values, counts = np.unique(column, return_counts=True)
    common = counts >= SMALLEST_COUNT
    if 2 < common.sum() <= _MOST_CATEGORIES and counts[common].sum() > 0.8 * len(column):
        return Categories(name, tuple(values[common].tolist()))
    return None


def _spline(name: Hashable, column: Floats, n_knots: int) -> Spline | None:
    """A spline, if the confound has more values than knots, and enough rows lie between those."""
    enough = len(column) >= 2 * SMALLEST_COUNT * n_knots and len(np.unique(column)) > n_knots
    return Spline.fit(name, column, n_knots) if enough else None


def _factors(confounds: Confounds, terms: Collection[Chosen]) -> list[Factor]:
    as_categories = {term.name for term in terms if isinstance(term, Categories)}
    return [factor for j in range(len(confounds.names)) if (factor := _factor(confounds, j, as_categories))]


def _products(confounds: Confounds, factors: list[Factor]) -> list[Candidate]:
    return [(term,) for pair in combinations(factors, 2) if (term := _product(confounds, *pair))]


def _splines_by(confounds: Confounds, factors: list[Factor], terms: Collection[Chosen]) -> list[Candidate]:
    """A spline by a binary confound, together with the simpler terms that it rests on."""
    binary = [f for f in factors if isinstance(f, Indicators) and len(f.levels) == 1]
    binary = [by for by in binary if by.columns(confounds).sum() >= 2 * _FEWEST]
    curved, numeric = {term.name for term in terms if isinstance(term, Spline)}, _numeric(confounds)
    return [
        (*[spline] * (line.name not in curved), Product(line, by), Product(spline, by))
        for line in factors
        if binary
        and isinstance(line, Linear)
        and (spline := _spline(line.name, numeric[line.name], _KNOTS[0]))
        for by in binary
    ]


def _factor(confounds: Confounds, j: int, as_categories: set[Hashable]) -> Factor | None:
    """A confound as a factor of products. Of its levels, the commonest and the rare are the reference."""
    name, spelt, column = confounds.names[j], confounds.levels[j], confounds.values[:, j]
    values, counts = np.unique(column, return_counts=True)
    if spelt is None and len(values) > 2 and name not in as_categories:
        return Linear(name, float(column.mean()))
    chosen = values[(counts >= 2 * SMALLEST_COUNT) & (values != values[np.argmax(counts)])].tolist()
    return Indicators(name, tuple(spelt[int(i)] if spelt else i for i in chosen)) if chosen else None


def _product(confounds: Confounds, first: Factor, second: Factor) -> Product | None:
    """The product, without any level at which a cell of two categories would hold only a few people."""
    if isinstance(second, Linear):
        return Product(second, first) if isinstance(first, Indicators) else Product(first, second)
    if isinstance(first, Linear):
        return Product(first, second)
    if len(first.levels) * len(second.levels) > _WIDEST_TERM:
        return None
    many, few = sorted((first, second), key=lambda factor: -len(factor.levels))
    rows, columns = many.columns(confounds), few.columns(confounds)
    cells = rows.T @ np.column_stack([columns, 1 - columns.sum(axis=1)])
    reference = (1 - rows.sum(axis=1)) @ np.column_stack([columns, 1 - columns.sum(axis=1)])
    sparse = ((cells > 0) & (cells < SMALLEST_COUNT)).any(axis=1)
    if sparse.all() or ((reference + cells[sparse].sum(axis=0)) < SMALLEST_COUNT).any():
        return None
    return Product(replace(many, levels=tuple(np.array(many.levels)[~sparse].tolist())), few)
