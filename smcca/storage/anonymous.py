"""A fitted model without anything that describes fewer than five participants."""

import math
from collections.abc import Hashable
from dataclasses import astuple, replace

import numpy as np

from smcca.arrays import Floats
from smcca.cohort.prepare import Counts
from smcca.cohort.rank_normal import RankNormal
from smcca.cohort.steps import BlockSteps
from smcca.cohort.terms import spline_spans
from smcca.display import SMALLEST_COUNT
from smcca.models.base import Solution

_KNOT_SPACING = 0.05  # of normal scores, at least


def anonymous(solution: Solution) -> Solution:
    steps = solution.shareable or solution.scorer.steps
    steps = replace(
        steps, blocks=tuple(_block(block, spline_spans(steps.design.terms)) for block in steps.blocks)
    )
    counts, record = solution.counts, solution.record
    if any(0 < count < SMALLEST_COUNT for count in (*astuple(counts), counts.analysed - counts.overlap)):
        counts = Counts(*(round(count, -1) for count in astuple(counts)))  # so that none gives it back
        record = record and replace(record, effective_n=round(record.effective_n, -1))
    return replace(solution, scorer=replace(solution.scorer, steps=steps), counts=counts, record=record)


def _block(block: BlockSteps, spans: dict[Hashable, tuple[float, float]]) -> BlockSteps:
    return replace(
        block,
        rank_normal=block.rank_normal and tuple(each and smoothed(each) for each in block.rank_normal),
        codings=tuple(coding.without_rare() for coding in block.codings),
        limits=tuple(
            (name, _inward(low, *spans[name]), _inward(high, *spans[name][::-1]))
            for name, low, high in block.limits
        ),
    )


def _inward(limit: float | None, near: float, far: float) -> float | None:
    """A limit is someone's value, so it moves in to the next fiftieth of the way between the outer knots."""
    step = (far - near) / 50
    return None if limit is None else near + step * (math.ceil((limit - near) / step - 0.5 - 1e-9) + 0.5)


def smoothed(exact: RankNormal) -> RankNormal:
    """The map through its common values, which keep their scores, and through means of the others."""
    if exact.counts is None:
        return exact
    common = exact.counts >= SMALLEST_COUNT
    people = np.repeat(np.flatnonzero(~common), exact.counts[~common])
    # The lowest and the highest are in no mean, as a gross outlier could be read from it.
    people = people[(people > 0) & (people < len(common) - 1)]
    _, start, size = np.unique(np.cumsum(common)[people], return_index=True, return_counts=True)
    start, size = np.repeat(start, size), np.repeat(size, size)  # of each one's run between common values
    place = np.minimum(np.arange(len(people)) - start, size - SMALLEST_COUNT) // SMALLEST_COUNT
    used = size >= SMALLEST_COUNT
    band = exact.scores[people[(start + place * SMALLEST_COUNT)[used]]] // _KNOT_SPACING
    people, start = people[used], start[used]
    knot = np.cumsum((np.diff(band, prepend=np.nan) != 0) | (np.diff(start, prepend=-1) != 0)) - 1
    values, scores = (
        np.concatenate([each[common], np.bincount(knot, each[people]) / np.bincount(knot)])
        for each in (exact.values, exact.scores)
    )
    order = np.argsort(values)
    if len(order) < 2:  # too few participants for a shape: a straight line
        return _straight(exact, values, scores)
    values, scores = values[order], scores[order]
    return RankNormal(*_extended(values, scores, exact.scores[0], exact.scores[-1]))


def _extended(values: Floats, scores: Floats, lowest: float, highest: float) -> tuple[Floats, Floats]:
    """The knots, with their outer segments continued as far as the extreme scores."""
    low = values[0] + (lowest - scores[0]) * (values[1] - values[0]) / (scores[1] - scores[0])
    high = values[-1] + (highest - scores[-1]) * (values[-1] - values[-2]) / (scores[-1] - scores[-2])
    kept = np.r_[low < values[0], np.ones(len(values), dtype=bool), high > values[-1]]
    return np.r_[low, values, high][kept], np.r_[lowest, scores, highest][kept]


def _straight(exact: RankNormal, value: Floats, score: Floats) -> RankNormal:
    """A line with the slope of the two SDs, through the one knot or else through the means."""
    assert exact.counts is not None
    values, scores = (np.repeat(each, exact.counts) for each in (exact.values, exact.scores))
    steps = np.array([-1.0, 1.0]) * len(values) ** 0.5  # no value is more SDs than this from the rest
    return RankNormal(
        (value if len(value) else values).mean() + steps * values.std(),
        (score if len(score) else scores).mean() + steps * scores.std(),
    )
