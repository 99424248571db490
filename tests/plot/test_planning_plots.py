import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import smcca
from smcca.plot.theme import BLUE, GREY, ORANGE
from smcca.simulation.paired import Comparison
from smcca.sweep import Sweep


def points(line):
    return line.get_xydata().tolist()


def spans(collection):
    return [segment.tolist() for segment in collection.get_segments()]


def assert_nothing_is_clipped(figure):
    figure.draw_without_rendering()
    drawn = figure.get_tightbbox()
    assert min(drawn.x0, drawn.y0) > -0.01
    assert (drawn.max <= figure.get_size_inches() + 0.01).all()


@pytest.fixture(scope="module")
def plan():
    return smcca.sample_size(8, 6, 0.4)


def test_each_criterion_has_its_curve_its_target_and_its_size(plan):
    curves, figure = plan.curves(), smcca.plot.sample_size(plan)
    for axes, name in zip(figure.axes, curves, strict=True):
        curve, met, target, enrolled = axes.lines
        np.testing.assert_array_equal(curve.get_xydata(), curves[name].reset_index())
        assert points(met) == [[plan.by_criterion[name], 0.9 if name == "power" else 0.1]]
        assert (target.get_ydata()[0], enrolled.get_xdata()[0]) == (points(met)[0][1], plan.n)
    assert [axes.lines[0].get_color() for axes in figure.axes] == [BLUE, ORANGE, BLUE, BLUE, BLUE, GREY]
    assert_nothing_is_clipped(figure)


def test_sizes_are_drawn_against_their_correlations(plan):
    ax, sizes = Figure().subplots(), plan.by_correlation([0.6])
    assert smcca.plot.size_by_correlation(sizes, 250, ax=ax) is ax
    assert points(ax.lines[0]) == [[0.4, plan.n], [0.6, sizes["enrol"][0.6]]]
    assert points(ax.lines[1])[0] == [0.4, plan.by_criterion["power"]]
    assert ax.lines[2].get_ydata()[0] == 250


def test_published_studies_are_drawn_with_their_appraisals():
    studies = {"study": ["weak", "$strong$", "wide"], "n": [100, 2000, 30], "px": 10, "py": [10, 10, 50]}
    review = smcca.planning.appraise_published(
        pd.DataFrame(studies).assign(r=[0.6, 0.5, 0.9]), sweep=Sweep(1)
    )
    weak, strong, _ = review.studies.itertuples()
    figure = smcca.plot.published(review)
    appraised, rest = figure.axes[0].collections
    assert appraised.get_offsets().tolist() == [[5, 0.6], [100, 0.5]]
    assert appraised.get_array().tolist() == [weak.weight_error, strong.weight_error]
    assert rest.get_offsets().tolist() == [[0.5, 0.9]]
    ratio, noise = figure.axes[0].lines[0].get_xydata()[12]
    assert noise == pytest.approx(smcca.appraise(round(128 * ratio), 64, 64, 0.5).noise_r, abs=0.01)
    assert_nothing_is_clipped(figure)

    top, bottom = smcca.plot.appraisals(review).axes
    assert [text.get_text() for text in bottom.get_xticklabels()] == ["$strong$", "weak"]
    assert points(top.lines[0]) == [[1, 0.5], [2, 0.6]]
    assert spans(top.collections[0])[0] == [[1, strong.r_true_low], [1, strong.r_true_high]]
    assert spans(bottom.collections[0])[1] == [[2, weak.error_low], [2, weak.error_high]]
    assert points(bottom.lines[0])[1] == [2, weak.weight_error]


def test_an_experiment_has_means_and_ranges_by_method():
    table = pd.DataFrame(
        {"method": method, "r": r, "per_variable": x, "weight": r * x + shift + extra, "power": -1}
        for method, shift in (("cca", 0), ("pls", 100))
        for r in (0.5, 0.25)
        for x in (4, 8)
        for extra in (0, 1, 5)
    )
    figure = smcca.plot.experiment(table, "per_variable", ["power", "weight"], reference=[0.9, 0.1])
    assert [axes.get_title("left") for axes in figure.axes] == ["CCA", "PLS", "", ""]
    *lines, reference = figure.axes[3].lines
    assert {line.get_label(): points(line) for line in lines} == {
        "0.25": [[4, 103], [8, 104]],
        "0.5": [[4, 104], [8, 106]],
    }
    assert set(map(tuple, figure.axes[2].collections[0].get_paths()[0].vertices)) == {
        (4, 1),
        (4, 6),
        (8, 2),
        (8, 7),
    }
    assert reference.get_ydata()[0] == 0.1
    assert_nothing_is_clipped(figure)
    with pytest.raises(smcca.DataError, match="Did you mean 'weight'"):
        smcca.plot.experiment(table, "per_variable", "weights")


@pytest.fixture(scope="module")
def draws():
    scores = {"shrunk-em": (0.8, 0.7), "softimpute:complete-blocks": (0.75, 0.4), "exact-em": (0.9, np.nan)}
    return pd.DataFrame(
        {"p_sm": 0.4, "p_um": p_um, "sigma_u": 0.03, "repeat": repeat, "method": name, "seconds": 2.0}
        | {"relative": score + (repeat - 1) * row / 100}
        for row, (name, by_rate) in enumerate(scores.items())
        for p_um, score in zip((0.01, 0.15), by_rate, strict=True)
        for repeat in range(3)
    )


def test_simulations_are_drawn_by_method_and_by_setting(draws):
    study = Comparison(draws, ("p_sm", "p_um", "sigma_u"))
    figure = smcca.plot.comparison(study)
    few, many, means = figure.axes[0].lines
    np.testing.assert_allclose([few.get_xdata(), many.get_xdata()], [[0.8, 0.75, 0.9], [0.7, 0.4, np.nan]])
    np.testing.assert_allclose(points(means), [[0.75, 0], [0.575, 1], [np.nan, 2]])  # no credit for refusing
    assert [text.get_text() for text in figure.axes[0].get_yticklabels()] == study.methods
    assert_nothing_is_clipped(figure)
    assert_nothing_is_clipped(smcca.plot.comparison(study, "seconds"))

    figure = smcca.plot.leads(study)
    np.testing.assert_allclose(points(figure.axes[0].lines[1]), [[-0.1, 0], [0.3, 1]])
    margin = 4.303 * 0.01 / np.sqrt(3)
    np.testing.assert_allclose(
        spans(figure.axes[0].collections[0])[1], [[0.3 - margin, 1], [0.3 + margin, 1]], atol=1e-5
    )
    assert_nothing_is_clipped(figure)


def test_splits_of_one_data_set_are_drawn_as_differences(draws):
    splits = draws[draws["p_um"] == 0.01].rename(columns={"relative": "correlation"})
    figure = smcca.plot.comparison(Comparison(splits, test_to_train=0.25))
    np.testing.assert_allclose(points(figure.axes[0].lines[1]), [[0, 0], [-0.05, 1], [0.1, 2]])
    margin = 4.303 * 0.02 * np.sqrt(1 / 3 + 0.25)
    np.testing.assert_allclose(
        spans(figure.axes[0].collections[0])[2], [[0.1 - margin, 2], [0.1 + margin, 2]], atol=1e-5
    )
    assert_nothing_is_clipped(figure)
