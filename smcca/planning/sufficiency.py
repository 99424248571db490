"""How many participants a fitted model needs: to detect its first mode, and to read its loadings."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from smcca.arguments import check_number
from smcca.arrays import Floats
from smcca.display import Paragraph, Shown
from smcca.inference.fitted import Fitted
from smcca.inference.stability import STABLE
from smcca.models.criteria import ROUGH, Criterion, Sparse
from smcca.planning.design import ALPHA, MOST_PARTICIPANTS, Goal
from smcca.planning.fits import cosine, unit
from smcca.planning.pilot import MOST_CORRELATED, PilotSide, fitted_sides
from smcca.planning.search import find_crossing, ladder, seed_from
from smcca.planning.wishart import bartlett_rows
from smcca.threads import own_threads, thread_map

BENCHMARK_R = 0.3  # Helmer et al. (2020) found that published true correlations are seldom larger

_MOST_DIMENSIONS = 800
_NULL_SDS = 1.75  # from the null's mean to its 95th percentile; 1.72 under the Tracy-Widom law
_FARTHEST = 5  # the most that a measured agreement is extrapolated by, as a factor of the overlap
_STEP = 1.7


@dataclass(frozen=True, repr=False)
class Sufficiency(Shown):
    """The overlap that mode 1 needs. A size is None where it is not known.

    Attributes
    ----------
    available : the participants who inform the mode now.
    r, supposed : its true correlation, and whether that is a benchmark rather than an estimate.
    to_detect : the overlap that gives 90% power at the 5% level.
    to_read : the overlap at which its loadings are stable, as `smcca.stability` judges them.
    method : how the two were found.
    """

    available: int
    r: float
    supposed: bool
    to_detect: int | None
    to_read: int | None
    method: str

    def parts(self) -> Iterator[Paragraph]:
        detect, read = (f"about {n:,}" if n else "an unknown number" for n in (self.to_detect, self.to_read))
        yield Paragraph(
            f"At a true r of {self.r:.2f}, mode 1 needs {detect} participants to be detected, and {read} for "
            f"stable loadings. This study has {self.available:,}."
        )
        yield Paragraph(self.method)


def sufficiency(
    fitted: Fitted,
    r: float | None,
    *,
    agreement: float | None = None,
    informing: float | None = None,
    random_state: int | np.random.Generator | None = 0,
) -> Sufficiency:
    """Simulate the fitted criterion, in a population with the fitted sides and one mode of correlation r.

    Parameters
    ----------
    fitted : a fit, such as `analysis.fitted`.
    r : the true correlation of mode 1. If the mode was not found, give None, and 0.3 is supposed.
    agreement : mode 1's measured split-half agreement. It knows of gaps, tails and rival modes, so it
        overrules a simulation that disagrees on whether the loadings are stable now.
    informing : the participants who inform the mode; by default, the overlap.

    Examples
    --------
    >>> import smcca
    >>> X, Y = smcca.GenerativeModel(8, 8, 0.5).sample(1000)
    >>> found = sufficiency(smcca.analyse(smcca.Cohort({"x": X, "y": Y})).fitted, r=0.5)
    >>> found.to_detect < found.to_read < found.available
    True
    """
    supposed = r is None or not r > 0
    r = BENCHMARK_R if r is None or supposed else float(r)
    check_number("r", r, 0, 1, "(]")
    available = round(informing or len(fitted.overlap))
    sizes: list[float | None] = [None, None]
    if method := _obstacle(fitted):
        method = f"The fitted model was not simulated, as {method}."
    else:
        with own_threads():
            sizes = _Studies.of(fitted, r, supposed, seed_from(random_state)).needed(available)
        method = (
            "The fitted model, with its settings fixed, was refitted to simulated Gaussian studies without "
            "gaps. They have this study's correlations within each side, and one mode between the sides. To "
            f"detect it is to have {Goal().power:.0%} power at the {ALPHA:.0%} level. Loadings are stable if "
            f"those of two halves agree at {STABLE:g} or more."
        )
    to_detect, to_read = sizes
    if not supposed and agreement is not None and not math.isnan(agreement):
        stable = agreement >= STABLE
        if to_read is None or (to_read <= available) != stable:
            factor = _odds(STABLE) / _odds(agreement)  # Spearman and Brown's prophecy formula
            to_read = available * factor if 1 / _FARTHEST <= factor <= _FARTHEST else None
            if to_read:
                method += " The number for stable loadings is extrapolated from this study's own halves."
    return Sufficiency(
        available, r, supposed, _rounded(to_detect, available), _rounded(to_read, available), method
    )


def _odds(share: float) -> float:
    share = min(max(share, 1e-9), 1 - 1e-9)
    return share / (1 - share)


def _rounded(size: float | None, available: int) -> int | None:
    """To two figures, but never across the number available."""
    if size is None:
        return None
    near = math.ceil(float(f"{size:.2g}"))
    if (near <= available) == (size <= available):
        return near
    return math.ceil(size)


def _kept(fitted: Fitted) -> list[int]:
    """How many components of each side to simulate: under `n_pcs`, also those that can stray into the fit."""
    solution = fitted.model.solution
    widths = np.bincount(solution.side).tolist()
    return [min(p, 2 * k + 10) for p, k in zip(widths, solution.criterion.dimensions(widths), strict=True)]


def _obstacle(fitted: Fitted) -> str:
    solution = fitted.model.solution
    rows = fitted.prepared.cohort.has_side().sum(axis=0)
    if (solution.criterion.dimensions(np.bincount(solution.side).tolist()) >= rows).any():
        return "a side has more variables than participants, so its covariance is not known well enough"
    if fitted.layout.wide and isinstance(solution.criterion, Sparse):
        return "a block is too wide to simulate variable by variable"
    return f"it has over {_MOST_DIMENSIONS} dimensions" * (sum(_kept(fitted)) > _MOST_DIMENSIONS)


@dataclass(frozen=True)
class _Studies:
    """Gaussian studies whose sides each have one latent score, and are otherwise unrelated."""

    criterion: Criterion
    sides: list[PilotSide]
    left_out: list[float]  # by side, the variance of the components that are not simulated
    pattern: Floats  # (sides, sides) the pairs' correlations, up to a factor; the diagonal is 0
    r: float
    seed: int

    @classmethod
    def of(cls, fitted: Fitted, r: float, supposed: bool, seed: int) -> "_Studies":
        solution = fitted.model.solution
        whole, criterion = fitted_sides(fitted), solution.criterion
        sides = [side.leading(k) for side, k in zip(whole, _kept(fitted), strict=True)]
        layout = fitted.layout
        in_all = layout.variances(fitted.estimate.for_weights) * fitted.scaled.factor**2
        left_out = [
            in_all[at].sum() - side.variances.sum() for at, side in zip(layout.variables, sides, strict=True)
        ]
        if isinstance(criterion, Sparse):  # the penalty has removed the noise, and the truth must be sparse
            weights = (solution.modes.weights[solution.side == s, 0] for s in range(len(sides)))
            sides = [
                replace(side, link=w @ side.components * np.sqrt(side.variances), n=np.inf)
                for side, w in zip(sides, weights, strict=True)
            ]
        elif supposed:
            sides = [replace(side, n=0) for side in sides]
        pattern = np.ones((len(sides),) * 2) if supposed else solution.modes.pair_correlations[0].clip(0.01)
        return cls(criterion, sides, left_out, pattern * (1 - np.eye(len(sides))), r, seed)

    def needed(self, available: int) -> list[float | None]:
        """The overlap to detect the mode, and to read it."""
        free = self.criterion.free_dimensions([len(side.variances) for side in self.sides])
        fewest = max(sum(sorted(free)[-2:]) + 2, 10)
        sizes = np.unique(np.round(fewest - 1 + ladder(1, MOST_PARTICIPANTS, _STEP)))

        def search(shortfall: Callable[[int], float], start: float) -> float:
            return find_crossing(sizes, lambda n: (shortfall(int(n)), 0.0), start).value

        n = max(available, 4 * fewest)  # the null falls as 1 / sqrt(n), which tells where to start
        truth = self._fit(self._coloured(np.eye(self._edges[-1]), 0))[0]
        detect = search(self._power_shortfall, n * (self._study(n, 0, linked=False)[0] / truth) ** 2)
        half = search(self._agreement_shortfall, 1.5 * detect)
        # PLS's loadings can agree on noise, by leaning to the first component, before the mode is found.
        return [size if size < math.inf else None for size in (detect, max(2 * half, detect))]

    def _power_shortfall(self, n: int) -> float:
        null, linked = (
            np.array([strength for strength, _ in self._studies(n, linked)]) for linked in (False, True)
        )
        margin = _NULL_SDS * null.std(ddof=1) + ndtri(Goal().power) * linked.std(ddof=1)
        return 1 - math.sqrt(max(linked.mean() - null.mean(), 0) / margin)  # nearly linear in log n

    def _agreement_shortfall(self, half: int) -> float:
        loadings = [own for _, own in self._studies(half)]
        pairs = zip(loadings[::2], loadings[1::2], strict=True)
        by_side = np.mean([list(map(cosine, *pair)) for pair in pairs], axis=0)
        return math.log(_odds(STABLE) / _odds(by_side.min()))

    def _studies(self, n: int, linked: bool = True) -> Iterator[tuple[float, list[Floats]]]:
        return thread_map(lambda i: self._study(n, i, linked), range(self._count), self._edges[-1] > 150)

    def _study(self, n: int, index: int, linked: bool = True) -> tuple[float, list[Floats]]:
        """The strength and the loadings of one study. Studies 2i and 2i + 1 share a population."""
        rng = np.random.default_rng([self.seed, 0, index])
        rows = bartlett_rows(1, self._edges[-1], n - 1, rng)[0] / math.sqrt(n - 1)
        strength, loadings, _ = self._fit(self._coloured(rows, index // 2 if linked else None))
        # What is left out adds only noise to the loadings, which no other study shares.
        noises = (math.sqrt(max(rest, 0) / n) * np.eye(2)[index % 2] for rest in self.left_out)
        return strength, list(map(np.append, loadings, noises))

    def _coloured(self, white: Floats, population: int | None) -> list[Floats]:
        """Each side's rows, from rows of independent components."""
        parts = np.hsplit(white, self._edges[1:-1])
        if population is not None:
            parts = _linked(parts, *self._populations[population])
        return self._scaled(parts)

    def _scaled(self, parts: list[Floats]) -> list[Floats]:
        parts = [part * np.sqrt(side.variances) for part, side in zip(parts, self.sides, strict=True)]
        if isinstance(self.criterion, Sparse):  # no other criterion changes when a side is rotated
            return [part @ side.components.T for part, side in zip(parts, self.sides, strict=True)]
        return parts

    def _fit(self, parts: list[Floats]) -> tuple[float, list[Floats], float]:
        """What the criterion maximises, each side's loadings, and the scores' mean correlation."""
        rows, edges = np.hstack(parts), np.cumsum([0, *(part.shape[1] for part in parts)])
        sides = list(map(slice, edges[:-1], edges[1:]))
        weights = self.criterion.weights_of_each((rows.T @ rows)[None], sides, 1, [None] * len(sides), ROUGH)
        scores = [part @ w[0, :, 0] for part, w in zip(parts, weights, strict=True)]
        pairs = list(combinations(scores, 2))
        loadings = [unit(score) @ part for score, part in zip(scores, parts, strict=True)]
        correlation = np.mean([cosine(*pair) for pair in pairs])
        return abs(float(np.sum([a @ b for a, b in pairs]))), loadings, float(correlation)

    @cached_property
    def _populations(self) -> list[tuple[list[Floats], Floats]]:
        """Each one's directions, and the latent correlations at which the criterion's scores reach r."""
        rng, found = np.random.default_rng([self.seed, 1]), []
        strongest = MOST_CORRELATED * self.pattern / -np.linalg.eigvalsh(self.pattern)[0]
        white = np.hsplit(np.eye(self._edges[-1]), self._edges[1:-1])
        for _ in range(self._count // 2):
            directions = [side.directions(1, rng)[0] for side in self.sides]
            reach = self._fit(self._scaled(_linked(white, directions, strongest)))[2]
            found.append((directions, strongest * min(self.r / reach, 1)))
        return found

    @cached_property
    def _edges(self) -> list[int]:
        return np.cumsum([0, *(len(side.variances) for side in self.sides)]).tolist()

    @cached_property
    def _count(self) -> int:
        """Studies at each size. With more dimensions they cost more, and vary less."""
        return 2 * int(np.clip(3000 / self._edges[-1], 4, 64))


def _linked(parts: list[Floats], directions: list[Floats], between: Floats) -> list[Floats]:
    """White sides, changed along their directions alone so that those correlate as in `between`."""
    latent = np.column_stack([part @ direction for part, direction in zip(parts, directions, strict=True)])
    shift = latent @ np.linalg.cholesky(between + np.eye(len(parts))).T - latent
    return [part + np.outer(s, d) for part, s, d in zip(parts, shift.T, directions, strict=True)]
