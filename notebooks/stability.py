# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     formats: ipynb,py:percent
#     notebook_metadata_filter: -jupytext.text_representation
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How stable are CCA and PLS?
#
# This report rebuilds the simulations of Helmer et al. (2020, doi:10.1101/2020.08.25.265546). It draws
# studies from populations in which the answer is known, and measures how far each method lands from it.
# Captions give the paper's figure numbers, and the last table sets its results beside ours.

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of the lines below
variables = [2, 3, 6]  # on each side
r = [0.3, 0.5, 0.7, 0.9]  # true correlations
per_variable = [2, 5, 20, 100]  # samples per variable along each curve
n_draws = 40  # simulated studies for each point of a curve
effort = 0.01  # the share of the calculator's draws to spend on each required size
example_variables = 12  # on each side, in the worked examples
supplement = {"variables": 3, "n_draws": 6}  # for cross-validation, the bootstrap and sparse CCA
seed = 0  # fixes the simulation

# %%
import smcca
from smcca import plot

report = smcca.Report("stability")
settings = report.settings
report.mark_synthetic()

# %% [markdown]
# ## The generative model
#
# Each side is Gaussian, in the coordinates of its principal components. Component $i$ has variance $i^a$,
# where the decay $a$ is 0 for CCA, which whitens its data, and negative for PLS. One mode links the sides.
# With unit weights $u$ and $v$ whose scores have standard deviations $s_x$ and $s_y$ and correlation $r$,
#
# $$\Sigma_{xy} = r \, s_x s_y \, u v^\top .$$
#
# The weights are random, but carry over half of the mean variance and keep the covariance positive definite.
# A study's sample covariance is a Wishart draw, so a large study costs no more than a small one.

# %%
grid = smcca.planning.Experiments(
    settings.variables, settings.r, settings.pls_decay, settings.example_r, settings.seed, report.sweep
)

# %% [markdown]
# ## Errors against sample size
#
# *Power* is the share of studies with $p < 0.05$. The *association error* is the estimated strength over the
# true one, minus 1. The other errors are 1 minus a similarity to the truth, on the worse side. About 5
# samples per variable are typical of the literature.

# %%
curves = grid.error_curves(settings.per_variable, settings.n_draws)
report.save_table("errors", curves)

criteria = ["power", "association", "weight", "score", "loading"]
figure = plot.experiment(curves, "per_variable", criteria, reference=[0.9, 0.1, 0.1, 0.1, 0.1])
figure.axes[2].set_ylim(-0.05, 2)  # the association error of a weak mode runs far higher
report.figure(
    "errors",
    figure,
    "The paper's Figure 2. Lines are means and bands are ranges over the numbers of variables. The dashed "
    "line is the target.",
)

# %% [markdown]
# ## The weights
#
# First one population, studied many times over. Can its true weights be seen through the noise?

# %%
example = f"{settings.example_variables} variables a side and a true correlation of {settings.example_r:g}"
estimates = grid.weight_estimates(settings.example_variables)
report.figure(
    "weight-bands",
    plot.experiment(
        estimates, "rank", "estimated_weight", hue="estimate", band=0.95, log="", ylabel="Weight"
    ),
    f"The paper's Figure 3A and B: the mean and the middle 95% of each weight's estimates, with {example}.",
)

# %% [markdown]
# The similarity of the weights from two independent studies, unlike their error, can be measured in real
# data. But two studies can agree and both be wrong.

# %%
largest = curves[curves["variables"] == curves["variables"].max()]
report.figure(
    "weight-stability",
    plot.experiment(largest, "per_variable", "weight_stability"),
    f"The paper's Figure 3C and D, with {max(settings.variables)} variables a side.",
)

sizes = grid.required_sizes(settings.effort)
report.save_table("required-sizes", sizes)
report.figure(
    "weight-sizes",
    plot.experiment(sizes, "variables", "weight", log="xy", ylabel="Participants"),
    "The paper's Figure 3E and F, as curves: the participants needed for a weight error of 0.1.",
)

# %% [markdown]
# ## Bias toward the first principal component
#
# PLS maximises covariance, so noise is loudest along the components with the most variance. With two
# variables a side, a weight vector is just an angle.

# %%
report.figure(
    "weight-angles",
    plot.experiment(grid.weight_angles(), "angle", "share", hue="estimate", log=""),
    "The paper's Figure 4A and B, unrolled. The true weights lie at about 60 degrees.",
)

# %% [markdown]
# With many variables, similarity is the absolute cosine of the weights with each component.

# %%
profiles = grid.component_profiles(settings.example_variables)
report.figure(
    "components",
    plot.experiment(profiles, "component", "similarity", hue="estimate"),
    f"The paper's Figure 4C and D, with {example}. Unrelated sides have 5 samples per variable.",
)
report.figure(
    "first-component",
    plot.experiment(largest, "per_variable", "pc1_similarity"),
    f"The paper's Figure 4E and F, with {max(settings.variables)} variables a side.",
)

# %% [markdown]
# ## Loadings and cross-loadings
#
# A loading correlates a variable with its own side's score, and a cross-loading with the other side's.
# Which profile reaches an error of 0.1 first?

# %%
report.figure(
    "cross-loadings",
    plot.experiment(sizes, "variables", "cross_loading_ratio", reference=1),
    "The paper's Figure 7. Below the dashed line, cross-loadings need fewer participants than loadings.",
)

# %% [markdown]
# ## The required sample size
#
# It is the least $n$ with 90% power and at most 10% error in the association, weights, scores and loadings.

# %%
report.figure(
    "required-sizes",
    plot.experiment(sizes, "variables", ["n", "per_variable"], log="xy"),
    "The paper's Figure 8: the participants required, in all and for each variable.",
)

# %% [markdown]
# ## A line through the sizes
#
# The paper's calculator is a line fitted to such sizes, with random decays $a_x$ and $a_y$ for PLS:
#
# $$\ln(n) = b_0 - b_1 \, \ln(r) + b_2 \, \ln(p_x + p_y) - b_3 \, (a_x + a_y) .$$
#
# To check it, we fit it to the weaker half of the correlations and predict the stronger half, and the
# reverse. Its misses are why smcca simulates each design instead.

# %%
lines = grid.log_linear(sizes, settings.effort, settings.pls_decay_repeats)
report.show(lines)
report.figure(
    "split-half",
    plot.experiment(lines.checks, "variables", "prediction_ratio", reference=1, log="xy"),
    "The paper's Figure S17B and C, as the predicted n over the simulated one.",
)

# %% [markdown]
# ## Cross-validation, the bootstrap and sparse CCA
#
# Do the usual remedies make up for a small sample?

# %%
width, draws = settings.supplement.variables, settings.supplement.n_draws
report.say(f"These studies have {width} variables a side and a true correlation of {settings.example_r:g}.")

validation = grid.cross_validation(width, 4 * draws)
report.save_table("cross-validation", validation)
report.figure(
    "cross-validation",
    plot.experiment(validation, "per_variable", "association", hue="estimate", reference=0),
    "The paper's Figure S7: the strength in sample, and over five folds.",
)

# %%
resampled = grid.bootstrap(width, draws)
report.save_table("bootstrap", resampled)
measures = ["association", "weight", "spread_ratio"]
report.figure(
    "bootstrap",
    plot.experiment(resampled, "per_variable", measures, hue="estimate", reference=[0, 0, 1]),
    "The paper's Figure S8: errors of the fit and of its bootstrap resamples. At the bottom, the spread of a "
    "weight over resamples, as a share of its spread over independent studies.",
)

# %%
sparse = grid.sparse_cca(width, draws)
report.save_table("sparse", sparse)
report.figure(
    "sparse",
    plot.experiment(
        sparse, "per_variable", ["association", "weight", "loading"], hue="estimate", reference=0.1
    ),
    "The paper's Figure S18, as curves. The true weights are not sparse, and each study tunes its bounds.",
)

# %% [markdown]
# ## The published results beside ours

# %%
findings = grid.findings(sizes, lines, profiles, validation, resampled, sparse)
report.show(findings)

needed = findings.samples_per_variable
report.record(
    samples_per_variable={"r": findings.r, **needed},
    pc1_similarity=dict(findings.pc1_similarity),
    cross_loading_ratio=dict(findings.cross_loading_ratio),
)
report.headline({f"{method.upper()} samples per variable": value for method, value in needed.items()})
report.finish()
