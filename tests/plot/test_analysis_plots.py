"""The values that each figure of an analysis draws, and that its text can be read."""

import io

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import QuadMesh
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text

import smcca
from smcca import plot
from smcca.cohort.cohort import Origin
from smcca.plot.figure import svg_text
from tests.examples import confounds_for, linked, literal_residuals, with_gaps
from tests.plot.reading import assert_draws, forest, marks, names, points, text_faults

X, Y = linked(500)
CONFOUNDS = confounds_for(X)
QUICK = {"n_resamples": 99, "n_bootstrap": 20}
ONE_PANEL = ["loadings", "scores", "circle", "heatmap", "strength", "null", "blocks", "flow", "missingness"]
HOSTILE = [r"$\frac$ cost $", "_private", "<b>&\x07\n", "A long name of a variable " * 8, "W" * 90]


@pytest.fixture(scope="module")
def analysis():
    cohort = smcca.Cohort(
        {"brain": X, "blood": Y}, CONFOUNDS, labels={"a0": "Cortex"}, transform="none", adjust="as-given"
    )
    return smcca.analyse(cohort, **QUICK)


@pytest.fixture(scope="module")
def hostile():
    """Three sets, one of them a single variable, with names that could break a figure."""
    blocks = {"_a$ b$": with_gaps(X), "Sub-study " * 9: with_gaps(Y.iloc[:, :3], seed=1), "z": Y.iloc[:, 3:]}
    cohort = smcca.Cohort(blocks, labels=dict(zip(X, HOSTILE, strict=True)))
    return smcca.analyse(cohort, model=smcca.MultisetCCA(), **QUICK)


def test_loadings_are_the_largest_of_each_side_with_their_intervals(analysis):
    drawn = forest(plot.loadings(analysis, 2, top=4).axes[0])
    table = analysis.loadings.query("mode == 2").groupby("side").head(4)
    assert drawn["name"].tolist() == table["label"].tolist()
    assert_draws(drawn, table, "loading")
    assert drawn["hollow"].tolist() == ((table["lower"] < 0) & (table["upper"] > 0)).tolist()
    assert "Cortex" in names(plot.loadings(analysis).axes[0].yaxis)


@pytest.mark.parametrize("held_out", [False, True])
def test_scores_are_each_participants_own(analysis, held_out):
    ax = plot.scores(analysis, 2, held_out=held_out).axes[0]
    scores = analysis.scores(held_out)[["X_2", "Y_2"]]
    np.testing.assert_allclose(points(ax), scores)
    assert ax.get_title("left").endswith(f"{scores.corr().iloc[0, 1]:.2f}")


def test_binned_scores_show_no_cell_under_five_and_no_outlier():
    far = X.copy(), Y.copy()
    far[0].iloc[0] *= 8
    found = smcca.analyse(smcca.Cohort(dict(zip("ab", far, strict=True)), transform="none"))
    ax = plot.scores(found, binned=True).axes[0]
    (mesh,) = ax.collections
    corners, scores = mesh.get_coordinates(), found.scores()
    counts = np.histogram2d(scores["Y_1"], scores["X_1"], [corners[:, 0, 1], corners[0, :, 0]])[0]
    assert ((counts > 0) & (counts < 5)).any()
    np.testing.assert_array_equal(mesh.get_array().filled(0), np.where(counts < 5, 0, counts))
    assert mesh.get_array().min() >= 5
    assert max(np.abs(ax.get_xlim())) < abs(scores["X_1"].iloc[0])
    assert to_hex(mesh.to_rgba(5)) == to_hex(mesh.to_rgba(9)) != to_hex(mesh.to_rgba(10))


def test_many_scores_are_binned_unless_points_are_asked_for():
    many = smcca.analyse(smcca.Cohort(dict(zip("ab", linked(10_001, 2, 2), strict=True))))
    assert marks(plot.scores(many).axes[0], QuadMesh)
    assert len(points(plot.scores(many, binned=False).axes[0])) == 10_001


def test_the_circle_names_each_variable_at_its_loadings(analysis):
    ax = plot.circle(analysis, (1, 3)).axes[0]
    expected = analysis.loadings.pivot(index="label", columns="mode", values="loading")[[1, 3]]
    drawn = pd.DataFrame({text.get_text(): text.xy for text in ax.texts}).T
    np.testing.assert_allclose(drawn.loc[expected.index], expected)


def test_the_heatmap_holds_the_partial_correlations(analysis):
    ax = plot.heatmap(analysis).axes[0]
    expected = literal_residuals(X.join(Y), CONFOUNDS).rename(columns={"a0": "Cortex"}).corr()
    np.testing.assert_allclose(
        ax.images[0].get_array(), expected.loc[names(ax.yaxis), names(ax.xaxis)], atol=1e-6
    )
    assert (len(names(ax.yaxis)), len(names(ax.xaxis))) == (5, 4)


def test_a_wide_block_is_drawn_small_and_right():
    rng, n_nodes = np.random.default_rng(0), 120
    edges, traits = rng.normal(size=(60, n_nodes * (n_nodes - 1) // 2)), rng.normal(size=(60, 2))
    edges[:, :200] += 2 * traits[:, :1]
    origin = Origin(nodes={"edges": [f"node {i}" for i in range(n_nodes)]})
    cohort = smcca.Cohort({"edges": edges, "traits": traits}, transform="none", origin=origin)
    wide = smcca.analyse(cohort, model=smcca.PLS(2), n_bootstrap=0)

    ax = plot.heatmap(wide, top=5).axes[0]
    both = pd.concat(cohort.blocks.values(), axis=1)
    expected = both[names(ax.yaxis) + names(ax.xaxis)].corr().iloc[:5, 5:]
    np.testing.assert_allclose(ax.images[0].get_array(), expected, atol=1e-4)
    assert expected.abs().max(axis=1).min() > 0.7
    image = plot.matrix(wide, mode=2).axes[0].images[0].get_array()
    np.testing.assert_allclose(image[np.triu_indices(n_nodes, 1)], wide.model.x_loadings_[2])
    for draw in (plot.loadings, plot.circle, plot.heatmap, plot.matrix):
        assert len(svg_text(draw(wide), False)) < 200_000


def test_strength_sets_the_three_correlations_beside_noise(analysis):
    ax = plot.strength(analysis).axes[0]
    drawn, lines = forest(ax), {line.get_label(): line.get_xdata() for line in ax.lines}
    assert_draws(drawn, analysis.strength, "r")
    assert drawn["hollow"].tolist() == [mode not in analysis.real for mode in (1, 2, 3)]
    np.testing.assert_allclose(lines["In sample"], analysis.model.correlations_)
    np.testing.assert_allclose(lines["Held out"], analysis.held_out.correlations)
    ends = [bar.get_x() + bar.get_width() for bar in ax.patches]
    np.testing.assert_allclose(ends, [*analysis.noise, *analysis.held_out.noise])


def test_null_sets_the_statistic_beside_its_resamples(analysis):
    ax, test = plot.null(analysis, mode=2).axes[0], analysis.test
    heights, edges, baseline = ax.patches[0].get_data()
    counts = np.histogram(test.null[:, 1], edges)[0]
    assert counts.sum() == 99
    np.testing.assert_allclose((baseline - heights) / (baseline - heights).sum(), counts / 99, atol=1e-12)
    assert ax.collections[0].get_segments()[0][0, 0] == test.observed[1]


def test_stability_draws_each_sides_curves(analysis):
    curves = analysis.stability.curves.query("mode == 2")
    columns = [["held_out", "in_sample"]] + [
        [f"{s}_{what}_similarity" for s in "xy"] for what in ("loading", "weight", "pc1")
    ]
    for ax, pair in zip(plot.stability(analysis, mode=2).axes, columns, strict=True):
        for line, column in zip(ax.lines[:2], pair, strict=True):
            np.testing.assert_allclose(line.get_xydata(), curves[["size", column]])


def test_blocks_and_groups_draw_their_tables(analysis):
    assert_draws(forest(plot.blocks(analysis, 2).axes[0]), analysis.blocks.query("mode == 2"), "r")
    comparison = analysis.compare(CONFOUNDS["site"])
    drawn, table = forest(plot.groups(comparison, 1).axes[0]), comparison.table.query("mode == 1")
    assert drawn["name"].tolist() == table["group"].tolist()
    assert_draws(drawn, table, "r")


def outcomes(count):
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(len(X), count)), X.index).add_prefix(
        "outcome "
    )
    table["outcome 1"] += X.sum(axis=1)
    return table


def test_few_outcomes_make_a_forest(analysis):
    table = analysis.associate(outcomes(3)).sort_values("mode", kind="stable")
    drawn = forest(plot.associations(table).axes[0])
    assert drawn["name"].tolist() == table["variable"].tolist()
    assert_draws(drawn, table, "r")
    assert drawn["hollow"].tolist() == (table["p"] > 0.05).tolist()


def test_many_outcomes_make_a_manhattan_plot_that_names_those_that_pass(analysis):
    table = analysis.associate(outcomes(60))
    figure = plot.associations(table)
    expected = zip(table["variable"].str[8:].astype(int) + 1, table["r"].abs(), strict=True)
    np.testing.assert_allclose(sorted(map(tuple, points(figure.axes[0]))), sorted(expected))
    assert [text.get_text() for text in figure.axes[0].texts] == ["outcome 1"]
    assert text_faults(figure) == []


def test_selection_draws_the_share_of_draws(analysis):
    sparse = smcca.analyse(analysis.cohort, model=smcca.SparseCCA(1, l1_bound=0.7), **QUICK)
    ax = plot.selection(sparse).axes[0]
    table = sparse.loadings.set_index("label").loc[names(ax.yaxis)]
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], table["selected"])
    assert [bar.get_alpha() == 1 for bar in ax.patches] == (table["weight"] != 0).tolist()


def test_flow_and_missingness_give_the_counts_and_hide_small_ones():
    cohort = smcca.Cohort({"a": X.iloc[:400], "b": Y.iloc[30:]})
    ax = plot.missingness(cohort).axes[0]
    assert [text.get_text() for text in ax.texts] == ["370", "100", "30"]
    assert ax.collections[0].get_array().tolist() == [[1, 0, 1], [1, 1, 0]]
    texts = {text.get_text() for text in plot.flow(smcca.analyse(cohort)).axes[0].texts}
    assert {"n = 500", "One side only (n = 130)", "n = 370"} <= texts

    few = smcca.analyse(smcca.Cohort({"a": X, "b": Y.iloc[3:]}))
    texts = [text.get_text() for draw in (plot.flow, plot.missingness) for text in draw(few).axes[0].texts]
    assert "One side only (n < 5)" in texts
    assert not any("497" in text or "3" in text for text in texts)


@pytest.mark.parametrize("name", [*ONE_PANEL, "stability"])
def test_hostile_names_stay_readable_text_and_no_setting_changes(hostile, name):
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        before = dict(mpl.rcParams.copy())
        figure = getattr(plot, name)(hostile)
        svg = svg_text(figure, synthetic=True)
        assert dict(mpl.rcParams.copy()) == before
    assert text_faults(figure) == []
    assert (
        min(text.get_size() for text in figure.findobj(Text)) * 340 / 72 / figure.get_figwidth() > 8
    )  # pixels
    assert (r">$\frac$ cost $<" in svg) == (name in ("loadings", "heatmap")) or name == "circle"


@pytest.mark.parametrize("name", ONE_PANEL)
def test_a_plot_draws_on_the_callers_axes(hostile, name):
    figure = Figure(layout="constrained")
    ours, theirs = figure.subplots(1, 2)
    ours.set_title("$r^2$", loc="right")
    assert getattr(plot, name)(hostile, ax=ours) is ours
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert ours.has_data() and not theirs.has_data()
    assert next(text for text in ours.findobj(Text) if text.get_text() == "$r^2$").get_parse_math()


def test_one_variable_a_side_can_be_drawn():
    single = smcca.analyse(smcca.Cohort({"a": X[["a0"]], "b": Y[["b0"]]}), **QUICK)
    assert [text_faults(getattr(plot, name)(single)) for name in [*ONE_PANEL, "stability"]] == [[]] * 10
    assert plot.heatmap(single).axes[0].images[0].get_array()[0, 0] == pytest.approx(X["a0"].corr(Y["b0"]))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda a: plot.loadings(a, 4), "from 1 to 3"),
        (lambda a: plot.scores(a, 0), "from 1 to 3"),
        (lambda a: plot.loadings(a.model), "result of smcca.analyse, not a CCA"),
        (lambda a: plot.scores(a, sides=["X", "Z"]), "'Z'"),
        (lambda a: plot.selection(a), "sparse model"),
        (lambda a: plot.null(a, ax=Figure().subplots(2)), "one matplotlib Axes"),
    ],
)
def test_a_mistake_is_named(analysis, draw, message):
    with pytest.raises(smcca.DataError, match=message):
        draw(analysis)
