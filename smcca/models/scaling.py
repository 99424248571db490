"""A covariance in a model's units, on orthonormal directions: what a criterion takes weights from."""

from dataclasses import dataclass

import numpy as np

from smcca.algebra import ratio
from smcca.arrays import Floats
from smcca.cohort.layout import Layout


@dataclass(frozen=True)
class Scaled:
    covariance: Floats  # (r, r)
    directions: list[Floats | None]  # by side, (p_s, r_s) among its variables; None if they are the axes
    factor: Floats  # (p,) what residuals are multiplied by: to standardise them, or to restore their units

    @classmethod
    def of(cls, covariance: Floats, layout: Layout) -> "Scaled":
        """A side with a basis keeps the scale that it was prepared with."""
        factor = np.ones(len(layout.variable_side)) if layout.units is None else layout.units
        by_axis = np.ones(len(covariance), covariance.dtype)
        for frame, axes, variables in zip(layout.frames, layout.sides, layout.variables, strict=True):
            if frame is None and layout.units is None:
                factor[variables] = ratio(np.ones(1), np.sqrt(np.maximum(covariance.diagonal()[axes], 0)))
            if frame is None:
                by_axis[axes] = factor[variables]
        scaled = covariance * by_axis
        scaled *= by_axis[:, None]
        for frame, axes in zip(layout.frames, layout.sides, strict=True):
            if frame is not None and frame.from_axes is not None:
                scaled[axes] = frame.from_axes @ scaled[axes]
                scaled[:, axes] = scaled[:, axes] @ frame.from_axes.T
        return cls(scaled, [frame.directions if frame else None for frame in layout.frames], factor)


def to_units(layout: Layout) -> list[Floats | None]:
    """By side, the matrix that puts its prepared axes in the model's units; None if they are in them."""
    return [
        frame.from_axes if frame else None if layout.units is None else np.diag(layout.units[variables])
        for frame, variables in zip(layout.frames, layout.variables, strict=True)
    ]
