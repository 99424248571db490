"""The calibration's checks of `associate` and `compare`, and the synthetic cohorts that they run on."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.linalg import toeplitz
from scipy.special import expit

from smcca.arrays import Floats, Ints
from smcca.cohort.align import align_sides
from smcca.cohort.records import Aligned
from smcca.inference.associations import associations_of
from smcca.inference.cross_validation import CrossValidation, cross_validation_of
from smcca.inference.fitted import Fitted
from smcca.inference.groups import comparison_of
from smcca.models.cca import CCA
from smcca.simulation.checks import RESAMPLES, Check, Measure

_UNITS, _STRATA = 30, 15
_ALIKE = {"none": 0.0, "families": 0.6, "survey": 0.1}  # the correlation of two members of a unit


@dataclass(frozen=True)
class _Drawn(Aligned):
    group: Ints = field(kw_only=True)
    outcomes: pd.DataFrame = field(kw_only=True)


@dataclass(frozen=True)
class GroupsAndOutcomes:
    """Two sides with one mode, in groups that differ in size, variance and gaps.

    The group and age are confounds, and age drives absence. Units span the groups.
    """

    r: tuple[float, ...] = (0.7, 0.7)  # in each group; the first has half as many people as each other
    sampling: str = "none"  # or "families", of two; or "survey", with weights
    n: int = 300
    p: tuple[int, int] = (4, 4)
    spread: float = 2.0  # the SD of the first group, where the others' is 1
    skipping: float = 0.2  # the share of the first group's cells that are missing
    recalled: float = 1.0  # the share of the first group, highest on X, who are asked for Y
    n_outcomes: int = 12  # by turns normal, log-normal, binary at 15%, and of three categories
    with_x: float = 0.0  # the first outcome's correlation with X's true score
    with_y: float = 0.0  # and with Y's last variable

    def within(self, side: int) -> Floats:
        return np.asarray(toeplitz(0.5 ** np.arange(self.p[side])))

    def draw(self, rng: np.random.Generator) -> Aligned:
        """Each side's true score is its first variable."""
        n, survey = self.n, self.sampling == "survey"
        unit = rng.permutation(n) * (_UNITS if survey else n // 2) // n

        def noise(width: int) -> Floats:
            alike, (own, shared) = _ALIKE[self.sampling], rng.standard_normal((2, n, width))
            return np.asarray((1 - alike) ** 0.5 * own + alike**0.5 * shared[unit])

        group, age = (np.arange(n) % (2 * len(self.r) - 1) + 1) // 2, rng.standard_normal((n, 1))
        x, y = map(noise, self.p)
        r, first = np.array(self.r)[group], (group == 0)[:, None]
        y[:, 0] = r * x[:, 0] + np.sqrt(1 - r**2) * y[:, 0]
        x, y = (side @ np.linalg.cholesky(self.within(s)).T for s, side in enumerate((x, y)))
        outcomes = noise(self.n_outcomes)
        outcomes[:, 0] *= np.sqrt(1 - self.with_x**2 - self.with_y**2)
        outcomes[:, 0] += self.with_x * x[:, 0] + self.with_y * y[:, -1]
        sides = []
        for side, slope in ((x, 1), (y, -1)):
            side = side * np.where(first, self.spread, 1) + 0.5 * age + first
            side[rng.random(side.shape) < self.skipping * first] = np.nan
            side[rng.random(n) < expit(slope * age[:, 0] - 2 + first[:, 0])] = np.nan
            sides.append(side)
        index = np.nansum(sides[0][:, :2], axis=1) - age[:, 0]
        sides[1][first[:, 0] & (index < np.quantile(index[group == 0], 1 - self.recalled))] = np.nan
        cohort = align_sides(
            sides,
            pd.DataFrame({"age": age[:, 0], "group": pd.Categorical(group)}),
            None if self.sampling == "none" else unit,
            weights=np.exp(0.5 * noise(1)) if survey else None,
            strata=unit % _STRATA if survey else None,
        )
        return _Drawn(
            **vars(cohort), group=group, outcomes=_shaped(outcomes + np.tanh(age) ** 2 + first, rng)
        )

    def accuracy(self, fitted: Fitted, held_out: CrossValidation) -> Floats:
        """(folds, sides): the correlation of each fold's whole score with the true one."""
        weights = held_out.projections[:, :, 0] / fitted.prepared.steps.regression.scale
        sides = ((weights[:, at], self.within(side)) for side, at in enumerate(fitted.layout.variables))
        return np.transpose([w @ within[0] / np.sqrt(np.sum(w @ within * w, axis=1)) for w, within in sides])


def _shaped(normal: Floats, rng: np.random.Generator) -> pd.DataFrame:
    normal[rng.random(normal.shape) < 0.1] = np.nan
    shapes = (
        lambda z: z,
        np.exp,
        lambda z: np.where(np.isnan(z), np.nan, z > np.nanquantile(z, 0.85)),
        lambda z: pd.Categorical(np.where(np.isnan(z), np.nan, np.digitize(z, [0, 1.5]))),
    )
    return pd.DataFrame({j: shapes[j % 4](z) for j, z in enumerate(normal.T)})


def _associations(fitted: Fitted, seed: int) -> tuple[pd.DataFrame, CrossValidation]:
    assert isinstance(fitted.cohort, _Drawn)
    held_out = cross_validation_of(fitted, random_state=seed)
    return associations_of(fitted, held_out, fitted.cohort.outcomes, RESAMPLES, seed).table, held_out


def associates(fitted: Fitted, scenario: GroupsAndOutcomes, seed: int) -> float:
    """Whether any row is significant; if an outcome is linked to a side, any of X's rows."""
    table, _ = _associations(fitted, seed)
    linked = scenario.with_x or scenario.with_y
    return float(table["p"][table["side"] == "X" if linked else table.index].min() <= 0.05)


def association_covers(fitted: Fitted, scenario: GroupsAndOutcomes, seed: int) -> float:
    """The share of X's intervals that hold what the folds' weights would give in the population."""
    table, held_out = _associations(fitted, seed)
    table = table[table["side"] == "X"]
    truth = (table["variable"] == 0) * scenario.with_x * scenario.accuracy(fitted, held_out)[:, 0].mean()
    return float(truth.between(table["lower"], table["upper"]).mean())


def differs(fitted: Fitted, scenario: GroupsAndOutcomes, seed: int) -> float:
    assert isinstance(fitted.cohort, _Drawn)
    held_out = cross_validation_of(fitted, random_state=seed)
    return float(comparison_of(fitted, held_out, fitted.cohort.group, RESAMPLES, seed).p_value <= 0.05)


def group_covers(fitted: Fitted, scenario: GroupsAndOutcomes, seed: int) -> float:
    """The same for each group's interval, and a person of that group with no gaps."""
    assert isinstance(fitted.cohort, _Drawn)
    held_out = cross_validation_of(fitted, random_state=seed)
    table = comparison_of(fitted, held_out, fitted.cohort.group, 1, seed).table
    truth = pd.Series(scenario.r) * scenario.accuracy(fitted, held_out).prod(axis=1).mean()
    return float(truth.between(table["lower"], table["upper"]).mean())


def _checks() -> list[Check]:
    base = GroupsAndOutcomes()
    designs = {
        "independent rows": base,
        "families": replace(base, sampling="families"),
        "weights on 30 units": replace(base, sampling="survey", n=600),
    }
    # With one variable in Y, the folds depend on each other most.
    other_side = {"r": (0.0, 0.0), "p": (6, 1), "n_outcomes": 1, "with_y": 0.9}
    one_outcome = {"n_outcomes": 1, "with_x": 0.5, "spread": 1.0, "skipping": 0.0}
    rows: list[tuple[Measure, dict]] = [
        (Measure("associate, false positives", associates, 0.03, 0.065, 1_000), {}),
        (Measure("associate, false positives by the other side", associates, 0.03, 0.065, 1_000), other_side),
        (Measure("associate, power at r = 0.35", associates, 0.65, 1.0, 100), {"with_x": 0.35}),
        (Measure("associate, coverage", association_covers, 0.9, 0.98, 300), one_outcome),
        (Measure("compare, false positives", differs, 0.03, 0.065, 1_000), {}),
        (Measure("compare, power at 0.6 and -0.6", differs, 0.8, 1.0, 100), {"r": (0.6, -0.6)}),
        (Measure("compare, power at 0 and 0.7", differs, 0.5, 1.0, 100), {"r": (0.0, 0.7)}),
        (Measure("compare, coverage", group_covers, 0.9, 0.98, 200), {"r": (0.4, 0.7)}),
    ]
    checks = [
        Check(measure, name, replace(design, **changes), CCA(1))
        for measure, changes in rows
        for name, design in designs.items()
    ]
    return [
        *checks,
        Check(rows[4][0], "six groups, families", replace(designs["families"], r=(0.7,) * 6, n=440), CCA(1)),
        *(
            Check(
                measure,
                f"half of a group recalled, {name}",
                replace(designs[name], n=1_800, recalled=0.5, **changes),
                CCA(1),
            )
            for measure, changes in (rows[4], rows[6], rows[7])
            for name in ("families", "weights on 30 units")
        ),
    ]


CHECKS = _checks()
