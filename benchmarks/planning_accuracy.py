"""Check the calculator by brute force: enrol the n that it returns, and fit the real estimator to the rows.

Run `python -m benchmarks.planning_accuracy`, optionally with the numbers of the designs to check.
"""

import sys

import numpy as np
import pandas as pd
from scipy.linalg import block_diag, toeplitz
from scipy.stats import ortho_group

import smcca
from smcca.sweep import Sweep

# Each design, and enough studies for a standard error near 0.003 (0.007 for power).
DESIGNS = [
    ({"px": 100, "py": 100, "r": 0.3}, 100),
    ({"px": 5, "py": 40, "r": 0.5}, 200),
    ({"px": 20, "py": 10, "r": 0.4, "decay": (-1, -1)}, 500),
    ({"px": 16, "py": 8, "r": 0.4, "method": "pls", "decay": (-1, -1)}, 1500),
    ({"px": 30, "py": 12, "r": 0.4, "p_sm": (0.4, 0.5)}, 300),
    ({"px": 12, "py": 20, "r": 0.5, "p_sm": (0.2, 0.3), "p_um": 0.2}, 300),
    (
        {"px": 8, "py": 12, "r": 0.5, "method": "pls", "decay": (-1, -1), "p_sm": (0.3, 0.3), "p_um": 0.1},
        1000,
    ),
    ({"px": 15, "py": 15, "r": 0.1, "p_um": 0.1}, 300),
    ({"px": 120, "py": 60, "r": 0.6, "p_sm": (0.2, 0.3), "p_um": 0.15}, 150),
    ({"px": 12, "py": 20, "r": 0.5, "decay": (-1, -1), "p_um": 0.2, "rotate": True}, 300),
    ({"px": 12, "py": 8, "r": 0.4, "neighbours": 0.9}, 300),
    (
        {"px": 12, "py": 8, "r": 0.4, "neighbours": 0.9, "p_sm": (0.5, 0.75), "overlap": 0.25, "p_um": 0.15},
        300,
    ),
    ({"px": 2, "py": 2, "r": 0.5}, 2000),
    ({"px": 10, "py": 4, "r": 0.3, "criterion": "power"}, 2000),
    ({"px": 6, "py": 12, "r": 0.4, "p_sm": (0.2, 0.3), "p_um": 0.2, "criterion": "power"}, 2000),
    (
        {"px": 8, "py": 5, "r": 0.4, "method": "pls", "decay": (-1, -1), "p_um": 0.1, "criterion": "power"},
        2000,
    ),
]


def one_study(design, n, criterion, rng, rotate=False):
    """The criterion in one study, from its definition. `rotate` makes a side's variables correlate."""
    truth = smcca.GenerativeModel(design.px, design.py, design.r, design.method, design.decay, rng)
    axes = [ortho_group.rvs(p, random_state=rng) if rotate else np.eye(p) for p in (design.px, design.py)]
    sides = [side @ turn for side, turn in zip(truth.sample(n), axes, strict=True)]
    for side, absent in zip(sides, design.p_sm, strict=True):
        side[rng.random(side.shape) < design.p_um] = np.nan
        side[rng.random(n) < absent] = np.nan
    is_cca = design.method == "cca"
    model = smcca.CCA(n_components=1) if is_cca else smcca.PLS(n_components=1, scale=False)
    if criterion == "power":
        return (
            np.asarray(smcca.significance(model, *sides, n_resamples=399, random_state=rng).p_values)[0]
            <= 0.05
        )
    model.fit(*sides)
    if criterion == "association":
        return (
            model.correlations_[0] / design.r - 1
            if is_cca
            else model.covariances_[0] / truth.covariances[0] - 1
        )
    # The scores of the origin and of each unit vector give the weights in the data's units.
    scores = [
        model.transform(**{side: np.vstack([0 * turn[0], turn])})
        for side, turn in zip("XY", axes, strict=True)
    ]
    found = [score.to_numpy()[1:, 0] - score.to_numpy()[0, 0] for score in scores]
    sds = np.split(np.sqrt(truth.covariance.diagonal()), [design.px])
    true = (truth.x_weights[:, 0], truth.y_weights[:, 0])
    return max(1 - abs(_similarity(criterion, *side)) for side in zip(found, true, sds, strict=True))


def pilot_matrix(px, py, r, neighbours):
    """Variables that correlate with their neighbours, and a mode of graded weights; and those weights."""
    weights = np.linspace(1, -0.5, px), np.linspace(1, 0, py)
    within = [toeplitz(neighbours ** np.arange(p)) for p in (px, py)]
    x, y = (own @ w / np.sqrt(w @ own @ w) for own, w in zip(within, weights, strict=True))
    matrix = block_diag(*within)
    matrix[:px, px:], matrix[px:, :px] = r * np.outer(x, y), r * np.outer(y, x)
    return matrix, weights


def one_piloted_study(design, n, matrix, weights, rng):
    """The weight error in rows from the pilot's population. Those who have Y are among those who have X."""
    sides, place = (
        np.hsplit(rng.multivariate_normal(np.zeros(design.p), matrix, n), [design.px]),
        rng.random(n),
    )
    for side, absent in zip(sides, design.p_sm, strict=True):
        side[rng.random(side.shape) < design.p_um] = np.nan
        side[place < absent] = np.nan
    model = smcca.CCA(n_components=1).fit(*sides)
    found = model.x_weights_[1].to_numpy(), model.y_weights_[1].to_numpy()
    return max(1 - abs(_similarity("weight", *side, None)) for side in zip(found, weights, strict=True))


def _similarity(criterion, found, true, sds):
    if criterion == "loading":
        return np.corrcoef(found * sds, true * sds)[0, 1]
    if criterion == "score":
        return 6 / np.pi * np.arcsin(_similarity("weight", found * sds, true * sds, sds) / 2)
    return found @ true / np.linalg.norm(found) / np.linalg.norm(true)


def brute_force(settings, studies, rng):
    """Ask the calculator, then measure its binding criterion in `studies` studies of the size it gives."""
    settings = dict(settings)
    rotate = settings.pop("rotate", False)
    if neighbours := settings.pop("neighbours", 0):
        matrix, weights = pilot_matrix(settings["px"], settings["py"], settings["r"], neighbours)
        plan = smcca.sample_size(**settings, pilot=matrix, criterion="weight")
        values = [one_piloted_study(plan.design, plan.n, matrix, weights, rng) for _ in range(studies)]
    else:
        plan = smcca.sample_size(**settings)
        values = [float(one_study(plan.design, plan.n, plan.binding, rng, rotate)) for _ in range(studies)]
    return {
        "design": f"{plan.design}, r = {plan.design.r}" + ", correlated variables" * rotate,
        "n": plan.n,
        "binding": plan.binding,
        "target": plan.goal.target(plan.binding),
        "brute force": np.mean(values),
        "standard error": np.std(values, ddof=1) / np.sqrt(studies),
    }


if __name__ == "__main__":
    chosen = [DESIGNS[int(number) - 1] for number in sys.argv[1:]] or DESIGNS
    cells = [{"settings": settings, "studies": studies} for settings, studies in chosen]
    print(pd.DataFrame(Sweep().run(brute_force, cells)).round(3).to_string(index=False))
