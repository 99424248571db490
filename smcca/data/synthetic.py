"""A synthetic UK Biobank export: real field numbers, made-up people, and no UK Biobank data.

Radosavljević et al. (2025) give two figures for who took part: 77% have both dMRI and food preferences, and
5.5% both NMR and refractometry. The other rates follow their words (low, moderate, high). Values come from a
few planted factors, so any mode found in them is one that was put there.
"""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from smcca.arrays import Bools, Floats
from smcca.data.source import Cells, Source, check_size
from smcca.data.ukbiobank import presets
from smcca.data.ukbiobank.catalogue import fields
from smcca.data.ukbiobank.names import FieldColumn

CREDIT = (
    "A synthetic export with UK Biobank's field names. It holds no UK Biobank data: its links were planted."
)

# Preset -> the share who took part, and the share of their cells that are missing.
_RATES = {
    "ukb-dmri": (0.96, 0.001),
    "ukb-food-preferences": (0.80, 0.005),
    "ukb-nmr": (0.25, 0.01),
    "ukb-refractometry": (0.22, 0.15),
}
# Each factor is shared by sub-studies, and loads on the fields whose titles hold one of these words.
_PLANTED = (
    {
        "salmon": 0.7,
        "mackerel": 0.7,
        "sardines": 0.7,
        "herring": 0.6,
        "fish": 0.4,
        "prawns": 0.3,
        "cake": -0.25,
    }
    | {"Omega-3 Fatty Acids to": 0.3, "Docosahexaenoic": 0.22, "Omega-3": 0.12, "Unsaturation": 0.12},
    {"FA in tract": 0.09, "MD in tract": -0.06, "Triglycerides": -0.3, "HDL Cholesterol": 0.3}
    | {"exercising": 0.4, "bicycling": 0.4, "gym": 0.4, "fizzy": -0.3},
    {"thalamic": 0.08, "forceps major": 0.25, "Spherical": 0.6, "strong meridian (": 0.3, "television": 0.3},
)
_OWN_FACTORS = 8
_NO_ANSWER = 0.015
_CONFOUND_INSTANCES = {31: 0, 22189: 0, 21000: 0}  # the others are from the imaging visit


class _People:
    """Every draw has its own seed, so a column is the same whichever others are asked for."""

    def __init__(self, n: int) -> None:
        self.n = n

    def rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([2025, *key])

    @cached_property
    def traits(self) -> Floats:
        """Standard normal age, sex, deprivation and BMI, then the planted factors."""
        return self.rng(0).standard_normal((4 + len(_PLANTED), self.n))

    @cached_property
    def causes(self) -> Floats:
        """The confounds as the export records them, so that adjusting leaves only the planted factors."""
        recorded = np.array([self.confound(field) for field in (21003, 31, 22189, 21001)])
        standard = (recorded - recorded.mean(axis=1, keepdims=True)) / recorded.std(axis=1, keepdims=True)
        return np.vstack([standard, self.traits[4:]])

    @cached_property
    def own_factors(self) -> Floats:
        return self.rng(1).standard_normal((len(_RATES), _OWN_FACTORS, self.n))

    @cached_property
    def took_part(self) -> list[Bools]:
        """Each sub-study leans on another confound, so taking part in one says little of the others."""
        urge = (self.traits[:4] * 0.8 + self.rng(2).logistic(size=(4, self.n)))[[0, 2, 3, 1]]
        return [u <= np.quantile(u, share) for u, (share, _) in zip(urge, _RATES.values(), strict=True)]

    def confound(self, field: int) -> Floats:
        rng, (age, sex, deprivation, bmi) = self.rng(3, field), self.traits[:4]
        noise = rng.standard_normal(self.n)
        values = {
            31: lambda: sex > 0,
            21003: lambda: np.round(np.clip(64 + 7.5 * age, 44, 85)),
            21000: lambda: rng.choice(
                [1001, 1002, 1003, 3001, 4001], self.n, p=[0.9, 0.03, 0.04, 0.02, 0.01]
            ),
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
        rng, study = self.rng(4, field), list(_RATES).index(preset)
        title = fields()[field].title
        planted = [next((size for word, size in words.items() if word in title), 0.0) for words in _PLANTED]
        own = rng.standard_normal(_OWN_FACTORS) * 0.4 / np.sqrt(np.arange(1, _OWN_FACTORS + 1))
        score = np.r_[0.2 * rng.standard_normal(4), planted] @ self.causes + own @ self.own_factors[study]
        score += 0.7 * rng.standard_normal(self.n)
        gaps = rng.random(self.n) < _RATES[preset][1] * rng.gamma(4, 1 / 4)
        if preset == "ukb-food-preferences":
            values = np.clip(np.round(rng.uniform(4.5, 6.5) + 1.8 * score), 1, 9)
            values[gaps] = rng.choice([-121, -818], gaps.sum())
        else:
            values = np.round(2 * score if preset == "ukb-refractometry" else 10 + score, 4)
            values[gaps] = np.nan
        return np.where(self.took_part[study], values, np.nan)


def source(n: int) -> Source:
    """The export for `n` participants. Only the columns that are read are ever made."""
    people = _People(n)
    confounds = [choices[0] for choices in presets.CONFOUND_FIELDS.values()]
    columns = [(FieldColumn(field, _CONFOUND_INSTANCES.get(field, 2), 0), "") for field in confounds]
    for preset, block in presets.BLOCKS.items():
        columns += [(FieldColumn(field, block.instance[0], 0), preset) for field in presets.fields_of(preset)]

    def make(j: int) -> np.ndarray:
        if j == 0:
            return 9_000_001 + np.arange(n)
        column, preset = columns[j - 1]
        return people.measure(column.field, preset) if preset else people.confound(column.field)

    def read(positions: list[int]) -> Cells:
        check_size(n, len(positions))
        return Cells({j: pa.array(make(j), from_pandas=True) for j in positions}, np.arange(n) + 1)

    return Source("the synthetic export", ["eid", *(str(column) for column, _ in columns)], read)


def synthetic_export(n: int) -> pd.DataFrame:
    """The whole export as a table, spelled as ukbconv spells a CSV file: for trying a params file."""
    export = source(n)
    cells = export.read(list(range(len(export.header))))
    return pa.table(list(cells.columns.values()), names=export.header).to_pandas()
