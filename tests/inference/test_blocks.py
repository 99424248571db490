import numpy as np
import pytest

import smcca
from smcca.cohort.align import align_sides
from smcca.errors import UnmetWarning
from smcca.inference.blocks import block_table, overlap_table
from smcca.inference.cross_validation import cross_validation_of
from smcca.inference.fitted import Fitted


def measures(n, *loadings, seed=0):
    """For each loading, three variables of which the first has that correlation with one factor."""
    rng = np.random.default_rng(seed)
    factor, blocks = rng.standard_normal(n), rng.standard_normal((len(loadings), n, 3))
    for block, loading in zip(blocks, loadings, strict=True):
        block[:, 0] = loading * factor + np.sqrt(1 - loading**2) * block[:, 0]
    return blocks


def table_of(model, sides):
    fitted = Fitted.of(model, align_sides(sides))
    return fitted, block_table(fitted, cross_validation_of(fitted)).set_index("block")


def test_each_block_has_its_own_link_and_a_share_of_the_score():
    a, b, c, y = measures(5_000, 0.9, 0.5, 0, 0.8)
    fitted, table = table_of(smcca.CCA(1), [{"a": a, "b": b, "c": c}, y])
    np.testing.assert_allclose(table["r"][:3], [0.72, 0.4, 0], atol=0.035)
    parts = np.hstack([a, b, c]) / np.hstack([a, b, c]).std(axis=0) * fitted.model.x_weights_[1].to_numpy()
    score = parts.sum(axis=1)
    literal = [np.cov(part.sum(axis=1), score)[0, 1] / score.var(ddof=1) for part in np.hsplit(parts, 3)]
    np.testing.assert_allclose(table["share"], [*literal, 1], atol=1e-8)


def test_blocks_that_never_meet_have_their_own_links_and_participants():
    a, b, y = measures(6_000, 0.9, 0.5, 0.8)
    a[:2_500], b[2_000:], y[-100:] = np.nan, np.nan, np.nan
    with pytest.warns(UnmetWarning):
        fitted, table = table_of(smcca.CCA(1), [{"a": a, "b": b}, y])
    np.testing.assert_allclose(table["r"][:2], [0.72, 0.4], atol=0.04)
    assert list(table["n"]) == [3_400, 2_000, 5_400]
    assert overlap_table(fitted).to_numpy().tolist() == [
        [3_500, 0, 3_400],
        [0, 2_000, 2_000],
        [3_400, 2_000, 5_900],
    ]


def test_a_wide_block_of_noise_does_not_borrow_its_neighbours_link():
    a, y = measures(400, 0.95, 0.95)
    a = np.repeat(a[:, :1], 30, axis=1) + 0.2 * np.random.default_rng(2).standard_normal((400, 30))
    noise = np.random.default_rng(1).standard_normal((400, 2_000))
    _, table = table_of(smcca.PLS(1), [{"a": a, "noise": noise}, y])
    assert table["r"]["a"] > 0.85
    assert table["lower"]["noise"] < 0 < table["upper"]["noise"]


def test_with_more_sides_a_link_is_the_mean_over_the_others():
    a, b, c = measures(4_000, 0.9, 0.7, 0.5)
    _, table = table_of(smcca.MultisetCCA(1), {"a": a, "b": b, "c": c})
    np.testing.assert_allclose(table["r"], [0.9 * 0.6, 0.7 * 0.7, 0.5 * 0.8], atol=0.03)
