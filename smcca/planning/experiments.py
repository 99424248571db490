"""The simulations behind the figures of Helmer et al. (2020), as tidy tables."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from smcca.arrays import Floats
from smcca.planning import resampling
from smcca.planning.design import Design, Goal
from smcca.planning.findings import Findings
from smcca.planning.fits import unit
from smcca.planning.linear_model import LineFits
from smcca.planning.sampling_error import MEASURES, simulate_draws
from smcca.planning.search import required_overlaps, seed_from
from smcca.planning.studies import complete_fits
from smcca.simulation.generative import METHODS
from smcca.simulation.populations import Populations
from smcca.sweep import Sweep

Measure = Callable[[Design, int, int, np.random.Generator], list[dict[str, Any]]]

EXAMPLE_RATIOS = (5, 50)  # samples per variable: typical of the literature, and the paper's rule of thumb
_SUPPLEMENT_RATIOS = (2, 4, 8, 16, 32, 64, 128)


@dataclass(frozen=True)
class Experiments:
    """The simulations of Helmer et al. (2020). Each method returns a table for `smcca.plot.experiment`.

    Parameters
    ----------
    variables, r : the grid: variables on each side, and true correlations.
    pls_decay : each side's decay constant under PLS. CCA's data are white.
    example_r : the true correlation of the experiments that are not on the grid.
    random_state : fixes every draw.
    sweep : where the simulations are computed and kept.

    Examples
    --------
    >>> import smcca
    >>> from smcca.sweep import Sweep
    >>> grid = smcca.planning.Experiments(variables=[4], r=[0.5], sweep=Sweep(jobs=1))
    >>> grid.error_curves(per_variable=[5, 50])[["method", "n"]].to_numpy().tolist()
    [['cca', 40], ['cca', 400], ['pls', 40], ['pls', 400]]
    """

    variables: Sequence[int]
    r: Sequence[float]
    pls_decay: float = -1
    example_r: float = 0.3
    random_state: int = 0
    sweep: Sweep = field(default_factory=Sweep)

    def error_curves(self, per_variable: Sequence[float], n_draws: int = 200) -> pd.DataFrame:
        """What `sampling_error` reports, for each design at each number of samples per variable."""
        return self._measure(_errors, self._grid(), per_variable, n_draws)

    def required_sizes(self, effort: float = 0.05) -> pd.DataFrame:
        """The n that each design needs: by criterion, for all that are required, and that per variable.

        `effort` is the share of `sample_size`'s draws to spend. An infeasible size is NaN.
        """
        return self._sizes(self._grid(), effort)

    def log_linear(self, sizes: pd.DataFrame, effort: float = 0.05, repeats: int = 1) -> LineFits:
        """Lines through CCA's `sizes`, and through PLS's with `repeats` summed decays uniform on (-3, 0)."""
        rng = np.random.default_rng(self.random_state)
        designs = [
            replace(design, decay=(-3 * total * share, -3 * total * (1 - share)))
            for design in self._grid()
            for total, share in rng.random((repeats * (design.method == "pls"), 2)).tolist()
        ]
        return LineFits(
            pd.concat([sizes[sizes["method"] == "cca"], self._sizes(designs, effort)], ignore_index=True)
        )

    def weight_estimates(self, variables: int, n_draws: int = 200) -> pd.DataFrame:
        """One population's true X weights, by rank, and their estimates in each of many studies."""
        tables = []
        for design, rng in self._examples(variables):
            truth = design.populations(1, rng).take(np.zeros(n_draws, dtype=np.intp))
            true = truth.x.weights[0, :, 0]
            for name, weights in _estimates(design, truth, rng).items():
                signed = (weights * np.sign(weights @ true)[:, None])[:, np.argsort(true)]
                tables.append(_by_position(design, name, "rank", "estimated_weight", signed))
        return pd.concat(tables, ignore_index=True)

    def weight_angles(self, n_draws: int = 5000) -> pd.DataFrame:
        """With two variables a side, a histogram of X's weights as degrees from the first component.

        Of many populations it takes the one whose true weights are nearest 60 degrees on both sides.
        """
        tables = []
        for design, rng in self._examples(2):
            candidates = design.populations(2000, rng)
            distance = sum(abs(_degrees(side.weights[:, :, 0]) - 60) for side in (candidates.x, candidates.y))
            truth = candidates.take(np.full(n_draws, np.argmin(distance)))
            for name, weights in list(_estimates(design, truth, rng).items())[:-1]:
                counts, edges = np.histogram(_degrees(weights), 24, (-45, 135))
                columns = {"angle": (edges[1:] + edges[:-1]) / 2, "share": counts / n_draws}
                tables.append(pd.DataFrame({"method": design.method, "estimate": name, **columns}))
        return pd.concat(tables, ignore_index=True)

    def component_profiles(self, variables: int, n_draws: int = 200) -> pd.DataFrame:
        """The mean |cosine| of X's weights with each principal component, also with unrelated sides."""
        tables = []
        for design, rng in self._examples(variables):
            truth = design.populations(n_draws, rng)
            unrelated = _x_weights(design, truth.weakened(0), EXAMPLE_RATIOS[0], rng)
            for name, weights in (_estimates(design, truth, rng) | {"no association": unrelated}).items():
                means = np.abs(weights).mean(axis=0, keepdims=True)
                tables.append(_by_position(design, name, "component", "similarity", means))
        return pd.concat(tables, ignore_index=True)

    def cross_validation(self, variables: int, n_draws: int = 160) -> pd.DataFrame:
        """The association error in sample, over five folds, and of the average of the two."""
        return self._measure(
            resampling.cross_validation_errors, self._pair(variables), _SUPPLEMENT_RATIOS, n_draws
        )

    def bootstrap(self, variables: int, n_draws: int = 40) -> pd.DataFrame:
        """The errors of a fit and of its resamples, and the resamples' spread over the true spread."""
        return self._measure(resampling.bootstrap_errors, self._pair(variables), _SUPPLEMENT_RATIOS, n_draws)

    def sparse_cca(self, variables: int, n_draws: int = 40) -> pd.DataFrame:
        """The errors of CCA and tuned sparse CCA in the same studies. The true weights are not sparse."""
        return self._measure(resampling.sparse_errors, self._pair(variables)[:1], _SUPPLEMENT_RATIOS, n_draws)

    def findings(self, *tables: Any) -> Findings:
        """The answers, and the published results beside ours.

        Give the results of `required_sizes`, `log_linear`, `component_profiles`, `cross_validation`,
        `bootstrap` and `sparse_cca`, in that order.
        """
        return Findings(min(self.r, key=lambda r: abs(r - self.example_r)), *tables)

    def _pair(self, p: int, r: float | None = None) -> list[Design]:
        decays = {"cca": 0, "pls": self.pls_decay}
        return [Design.checked(p, p, r or self.example_r, method, decays[method]) for method in METHODS]

    def _examples(self, p: int) -> list[tuple[Design, np.random.Generator]]:
        return [(design, np.random.default_rng(self.random_state)) for design in self._pair(p)]

    def _grid(self) -> list[Design]:
        """The slowest come first, so that no core is left with a long cell at the end."""
        return [design for p in sorted(self.variables)[::-1] for r in self.r for design in self._pair(p, r)]

    def _measure(
        self, measure: Measure, designs: Iterable[Design], per_variable: Sequence[float], n_draws: int
    ) -> pd.DataFrame:
        cells = [
            {"design": asdict(design), "ratio": ratio, "n_draws": n_draws}
            for design in designs
            for ratio in per_variable
        ]
        label = measure.__name__.replace("_", " ").strip().capitalize()
        results = self.sweep.run(partial(_measure_cell, measure), cells, self.random_state, label)
        return pd.DataFrame(row for rows in results for row in rows)

    def _sizes(self, designs: Iterable[Design], effort: float) -> pd.DataFrame:
        cells = [{"design": asdict(design), "effort": effort} for design in designs]
        sizes = pd.DataFrame(self.sweep.run(_size_cell, cells, self.random_state, "Sample sizes"))
        n = sizes[list(Goal().required)].max(axis=1, skipna=False)
        ratios = (sizes["cross_loading"] / sizes["loading"]).where(sizes["variables"] > 4)
        return sizes.assign(n=n, per_variable=n / sizes["variables"], cross_loading_ratio=ratios)


def mean_errors(design: Design, n: int, n_draws: int, rng: np.random.Generator) -> dict[str, float]:
    """What `sampling_error` reports, by the quickest exact route."""
    return simulate_draws(design, n, n_draws, partial(complete_fits, design), rng)[MEASURES].mean().to_dict()


def _errors(design: Design, n: int, n_draws: int, rng: np.random.Generator) -> list[dict[str, Any]]:
    means = mean_errors(design, n, n_draws, rng)
    if design.px <= 2:  # the loadings of two variables always correlate perfectly
        means |= dict.fromkeys(["loading", "cross_loading"], math.nan)
    return [means]


def _describe(design: Design) -> dict[str, Any]:
    return {"method": design.method, "variables": design.p, "r": design.r, "decay_sum": sum(design.decay)}


def _size(design: Design, per_variable: float) -> int:
    return max(round(per_variable * design.p), design.fewest)


def _measure_cell(
    measure: Measure, design: dict[str, Any], ratio: float, n_draws: int, rng: np.random.Generator
) -> list[dict[str, Any]]:
    study = Design(**design)
    n = _size(study, ratio)
    return [
        _describe(study) | {"per_variable": ratio, "n": n} | row for row in measure(study, n, n_draws, rng)
    ]


def _size_cell(design: dict[str, Any], effort: float, rng: np.random.Generator) -> dict[str, Any]:
    study = Design(**design)
    found = required_overlaps(study, Goal(), seed_from(rng), effort)
    sizes = {
        name: study.enrolment(at.value) if at.value < math.inf else math.nan for name, at in found.items()
    }
    return _describe(study) | sizes


def _x_weights(design: Design, truth: Populations, per_variable: float, rng: np.random.Generator) -> Floats:
    return unit(complete_fits(design, truth, _size(design, per_variable), rng).x)


def _estimates(design: Design, truth: Populations, rng: np.random.Generator) -> dict[str, Floats]:
    found = {f"{ratio} per variable": _x_weights(design, truth, ratio, rng) for ratio in EXAMPLE_RATIOS}
    return found | {"true weights": truth.x.weights[:, :, 0]}


def _by_position(design: Design, estimate: str, position: str, value: str, rows: Floats) -> pd.DataFrame:
    columns = {position: np.tile(np.arange(design.px) + 1, len(rows)), value: rows.ravel()}
    return pd.DataFrame({"method": design.method, "estimate": estimate, **columns})


def _degrees(weights: Floats) -> Floats:
    """From -45 to 135, as a weight vector and its negative are the same."""
    return (np.degrees(np.arctan2(weights[:, 1], weights[:, 0])) + 45) % 180 - 45
