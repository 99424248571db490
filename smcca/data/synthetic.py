"""A synthetic UK Biobank export: real field numbers, made-up people, and no UK Biobank data.

Values come from a few planted factors, so any mode found in them is one that was put there.
"""

import numpy as np
import pyarrow as pa

from smcca.arrays import Floats
from smcca.data.facts import EXAMPLES, PRESETS
from smcca.data.source import Cells, Source
from smcca.data.spec import field_numbers
from smcca.data.ukbiobank.codes import fields

_RATES = EXAMPLES["synthetic-ukbiobank"]["rates"]
_PLANTED = EXAMPLES["synthetic-ukbiobank"]["factors"]
_OWN_FACTORS = 8
_NO_ANSWER = 0.015


def _rng(*key: int) -> np.random.Generator:
    """Every draw has its own seed, so a column is the same whichever others are asked for."""
    return np.random.default_rng([2025, *key])


class _People:
    def __init__(self, n: int) -> None:
        self.n = n
        # Standard normal age, sex, deprivation and BMI, then the planted factors.
        self.traits = _rng(0).standard_normal((4 + len(_PLANTED), n))
        # The confounds as the export records them, so that adjusting leaves only the planted factors.
        recorded = np.array([self.confound(field) for field in (21003, 31, 22189, 21001)])
        standard = (recorded - recorded.mean(axis=1, keepdims=True)) / recorded.std(axis=1, keepdims=True)
        self.causes = np.vstack([standard, self.traits[4:]])
        self.own_factors = _rng(1).standard_normal((len(_RATES), _OWN_FACTORS, n))
        # Each sub-study leans on another confound, so taking part in one says little of the others.
        urge = (self.traits[:4] * 0.8 + _rng(2).logistic(size=(4, n)))[[0, 2, 3, 1]]
        shares = (rates["took_part"] for rates in _RATES.values())
        self.took_part = [u <= np.quantile(u, share) for u, share in zip(urge, shares, strict=True)]

    def confound(self, field: int) -> Floats:
        rng, (age, sex, deprivation, bmi) = _rng(3, field), self.traits[:4]
        noise = rng.standard_normal(self.n)
        ethnicities, shares = [1001, 1002, 1003, 3001, 4001], [0.9, 0.03, 0.04, 0.02, 0.01]
        values = {
            31: lambda: sex > 0,
            21003: lambda: np.round(np.clip(64 + 7.5 * age, 44, 85)),
            21000: lambda: rng.choice(ethnicities, self.n, p=shares),
            738: lambda: 1 + np.digitize(0.8 * noise - 0.5 * deprivation - 0.3 * age, [-1.2, -0.3, 0.5, 1.4]),
            22189: lambda: np.round(-4.5 + 2.3 * np.exp(0.5 * deprivation), 3),
            21001: lambda: np.round(26 * np.exp(0.15 * bmi), 2),
            1558: lambda: 1 + np.digitize(noise - 0.2 * sex, [-1, -0.1, 0.6, 1, 1.5]),
            20116: lambda: np.digitize(noise + 0.3 * deprivation, [0.3, 1.8]),
            22688: lambda: np.round(420_000 + 50_000 * noise, -3),
            22689: lambda: np.round(380_000 + 80_000 * noise, -3),
        }[field]().astype(float)
        if field in (738, 21000, 1558, 20116):
            values[rng.random(self.n) < _NO_ANSWER / (1 if field == 738 else 5)] = -3
        return values

    def measure(self, field: int, preset: str) -> Floats:
        rng, study = _rng(4, field), list(_RATES).index(preset)
        title = fields()[field].title
        planted = [next((size for word, size in words.items() if word in title), 0.0) for words in _PLANTED]
        own = rng.standard_normal(_OWN_FACTORS) * 0.4 / np.sqrt(np.arange(1, _OWN_FACTORS + 1))
        score = np.r_[0.2 * rng.standard_normal(4), planted] @ self.causes + own @ self.own_factors[study]
        score += 0.7 * rng.standard_normal(self.n)
        gaps = rng.random(self.n) < _RATES[preset]["gaps"] * rng.gamma(4, 1 / 4)
        if preset == "ukb-food-preferences":
            values = np.clip(np.round(rng.uniform(4.5, 6.5) + 1.8 * score), 1, 9)
            values[gaps] = rng.choice([-121, -818], gaps.sum())
        else:
            values = np.round(2 * score if preset == "ukb-refractometry" else 10 + score, 4)
            values[gaps] = np.nan
        return np.where(self.took_part[study], values, np.nan)


def source(n: int) -> Source:
    """The export for `n` participants. Only the columns that are read are ever made."""
    confounds = [each["fields"][0] for each in PRESETS["ukb"]["confounds"].values()]
    columns = [(field, 0 if field in (31, 22189, 21000) else 2, "") for field in confounds]
    for preset in _RATES:
        block = PRESETS["blocks"][preset]
        columns += [(field, block["instance"][0], preset) for field in field_numbers(*block["fields"])]

    def read(positions: list[int]) -> Cells:
        people, wanted = _People(n), (columns[j - 1] for j in positions[1:])
        made = (people.measure(f, preset) if preset else people.confound(f) for f, _, preset in wanted)
        return [pa.array(9_000_001 + np.arange(n)), *(pa.array(v, from_pandas=True) for v in made)], 1

    header = ["eid", *(f"{field}-{instance}.0" for field, instance, _ in columns)]
    return Source("the synthetic export", header, read, n)
