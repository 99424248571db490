"""The log-linear summary of required sample sizes (Helmer et al. 2020, SI section 8)."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from smcca.arrays import Floats
from smcca.display import Captioned, Shown
from smcca.errors import DataError

R_SQUARED = "split-half R\N{SUPERSCRIPT TWO}"


@dataclass(frozen=True)
class LogLinear:
    """ln n = b0 - b1 ln r + b2 ln(px + py) + b3 |ax + ay|."""

    b0: float
    b1: float
    b2: float
    b3: float = 0.0

    def predict(self, r: ArrayLike, variables: ArrayLike, decay_sum: ArrayLike = 0) -> Floats:
        """The sample size for `variables` on both sides together."""
        return np.exp(_predictors(r, variables, decay_sum) @ astuple(self))


# The coefficients that the authors' package, gemmr, uses: at the time of the preprint, and in version 0.4.
PUBLISHED = {
    "2020 preprint": {
        "cca": LogLinear(0.8414129455, 2.3143286608, 1.0300863217),
        "pls": LogLinear(1.4244254530, 1.7987981456, 1.1402080695, 0.5469814815),
    },
    "gemmr 0.4": {
        "cca": LogLinear(0.1058640653, 2.1844835946, 1.1768453887, 0.5603206934),
        "pls": LogLinear(0.0394141548, 1.6694142325, 1.4329510305, 0.8235967870),
    },
}


@dataclass(frozen=True, repr=False)
class LineFits(Shown):
    """A line through each method's required sizes, beside the published lines."""

    sizes: pd.DataFrame

    @cached_property
    def checks(self) -> pd.DataFrame:
        """Each design, with its n as predicted from the other half of the correlations, over its own n."""
        predicted = pd.concat(split_half(part) for _, part in self.sizes.groupby("method"))
        return self.sizes.assign(prediction_ratio=predicted / self.sizes["n"])

    @property
    def coefficients(self) -> pd.DataFrame:
        rows = {}
        for method, part in self.checks.groupby("method"):
            miss = np.log(part["prediction_ratio"])
            rows[method.upper(), "this run"] = vars(fit_log_linear(part)) | {
                R_SQUARED: 1 - (miss**2).mean() / np.log(part["n"]).var(ddof=0),
                "median miss": np.exp(miss.abs().median()) - 1,
            }
            rows |= {(method.upper(), version): vars(lines[method]) for version, lines in PUBLISHED.items()}
        return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=["method", "source"]))

    def parts(self) -> Iterator[Captioned]:
        caption = (
            "The paper's Figure S17. The coefficients trade off against each other, so compare predictions "
            "rather than single values. gemmr 0.4 also varies CCA's decay."
        )
        yield Captioned(self.coefficients, caption, name="log-linear", digits={"median miss": ".0%"})


def fit_log_linear(sizes: pd.DataFrame) -> LogLinear:
    """Least squares on the columns r, variables, decay_sum and n. With one decay throughout, b3 is 0."""
    used = 4 if sizes["decay_sum"].nunique() > 1 else 3
    predictors = _predictors(sizes["r"], sizes["variables"], sizes["decay_sum"])[:, :used]
    coefficients, _, rank, _ = np.linalg.lstsq(predictors, np.log(sizes["n"].to_numpy(float)))
    if rank < used:
        raise DataError("The log-linear model needs designs with several correlations and several sizes.")
    return LogLinear(*coefficients.tolist())


def split_half(sizes: pd.DataFrame) -> pd.Series:
    """Predict n for the weaker half of the correlations from the stronger half, and the reverse.

    Designs at the median correlation go to each half in turn.
    """
    middle = sizes["r"] == sizes["r"].median()
    weak = (sizes["r"] < sizes["r"].median()) | (middle & (middle.cumsum() % 2 == 0))
    predicted = pd.Series(np.nan, sizes.index)
    for half in (weak, ~weak):
        held_out = sizes[half]
        model = fit_log_linear(sizes[~half])
        predicted[half] = model.predict(held_out["r"], held_out["variables"], held_out["decay_sum"])
    return predicted


def _predictors(r: ArrayLike, variables: ArrayLike, decay_sum: ArrayLike) -> Floats:
    return np.stack(np.broadcast_arrays(1.0, -np.log(r), np.log(variables), np.abs(decay_sum)), axis=-1)
