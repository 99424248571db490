"""First modes fitted to simulated studies, and how far they are from the truth."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from smcca.arrays import Floats
from smcca.simulation.populations import Populations, Side


@dataclass(frozen=True)
class Fits:
    """One fit for each population, with weights in the data's units and of any length."""

    x: Floats  # (count, px)
    strength: Floats  # (count,)
    y: Floats  # (count, py)

    @classmethod
    def stack(cls, modes: Iterable[tuple[Floats, Floats, Floats]]) -> "Fits":
        """Gather the first mode of each (x weights, strengths, y weights), which may be stacks themselves."""
        x, strength, y = ([part[..., 0] for part in parts] for parts in zip(*modes, strict=True))
        return cls(np.vstack(x), np.hstack(strength), np.vstack(y))


def fit_errors(fits: Fits, truth: Populations, n: int, rng: np.random.Generator) -> dict[str, Floats]:
    """Each fit's five errors (Helmer et al. 2020, SI section 3), taking the worse side.

    Scores and loadings are those of the whole population. There, any fit to a single true mode has perfect
    cross-loadings, so those are measured as the paper does, on a new sample of `n`.
    """
    sides = (truth.x, truth.y)
    weights = (fits.x, fits.y)
    # A score's loadings are also its direction in the whitened side.
    loadings = [unit(w * np.sqrt(side.variances)) for w, side in zip(weights, sides, strict=True)]
    streams = rng.spawn(2)
    by_side = []
    for this, other in ((0, 1), (1, 0)):
        side, true_weights = sides[this], sides[this].weights[:, :, 0]
        true_loadings = true_weights * np.sqrt(side.variances)
        link = truth.canonical[:, 0] * cosine(loadings[other], sides[other].axes[:, :, 0])
        crossed = _new_cross_loadings(side, link, n, streams[this])
        similarities = {
            "weight": cosine(weights[this], true_weights),
            "score": 6 / np.pi * np.arcsin(cosine(loadings[this], true_loadings) / 2),  # Spearman's
            "loading": _pearson(*map(side.loadings, (loadings[this], true_loadings))),
            "cross_loading": _pearson(*map(side.loadings, (crossed, side.axes[:, :, 0]))),
        }
        by_side.append(similarities)
    errors = {name: np.maximum(1 - np.minimum(by_side[0][name], by_side[1][name]), 0) for name in by_side[0]}
    true_strength = np.where(truth.strengths[:, 0] > 0, truth.strengths[:, 0], np.nan)
    return {"association": fits.strength / true_strength - 1, **errors}


def unit(rows: Floats) -> Floats:
    return rows / np.sqrt(np.vecdot(rows, rows))[..., None]


def cosine(a: Floats, b: Floats) -> Floats:
    """The absolute cosine of each pair of rows, as a mode's sign is arbitrary."""
    return np.abs(np.vecdot(a, b)) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))


def _pearson(a: Floats, b: Floats) -> Floats:
    if a.shape[1] <= 2:  # two points always lie on a line, and one variable has no profile to get wrong
        return np.ones(len(a))
    return cosine(a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True))


def _new_cross_loadings(side: Side, link: Floats, n: int, rng: np.random.Generator) -> Floats:
    """The correlations, in n new rows, of each variable with a score that has `link` with the side's axis.

    Each comes from the variable's regression on the score: its explained and its residual sum of squares.
    """
    axis, link = side.axes[:, :, 0], link[:, None]
    noise = rng.standard_normal(axis.shape)
    along = (np.sqrt(1 - link**2) - 1) * np.vecdot(noise, axis)[:, None]
    explained = noise + axis * (along + link * np.sqrt(rng.chisquare(n - 1, link.shape)))
    return explained / np.sqrt(explained**2 + (1 - (link * axis) ** 2) * rng.chisquare(n - 2, axis.shape))
