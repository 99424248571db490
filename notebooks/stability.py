# %% [markdown]
# # How stable are CCA and PLS?
#
# This report rebuilds the simulations of Helmer et al. (2020, doi:10.1101/2020.08.25.265546). It draws
# studies from populations in which the answer is known, and measures how far each method lands from it.
# Captions give the paper's figure numbers, and the last table sets its results beside ours.

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of everything below
variables = [2, 3, 6]
r = [0.3, 0.5, 0.7, 0.9]
per_variable = [2, 5, 20, 100]
n_draws = 40
effort = 0.01
example_variables = 12
supplement = {"variables": 3, "n_draws": 6}
seed = 0

# %%
import pandas as pd

from smcca.analysis.planning import grid
from smcca.analysis.planning.published import PER_VARIABLE, Findings
from smcca.planning import experiments, resampling
from smcca.planning.design import Goal
from smcca.plot import helmer as figures
from smcca.runner.report import Report
from smcca.runner.schemas.stability import Settings

report = Report(Settings, globals())
settings, sweep = report.settings, report.sweep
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

# %% [markdown]
# ## Errors against sample size
#
# *Power* is the share of studies with $p < 0.05$. The *association error* is the estimated strength over the
# true one, minus 1. The other errors are 1 minus a similarity to the truth, on the worse side.

# %%
designs = grid.grid_designs(settings)
curves = experiments.sweep_errors(
    sweep, experiments.mean_errors, designs, settings.per_variable, settings.n_draws, settings.seed
)
report.save_table("errors", curves)
report.figure(
    "errors",
    figures.error_curves(curves),
    "The paper's Figure 2. Lines are means and bands are ranges over the numbers of variables. The "
    "dashed line is the target, and the dotted line marks the 5 samples per variable that are "
    "typical of the literature.",
)

# %% [markdown]
# ## Error and stability of the weights
#
# First one population, studied many times over. Can its true weights be seen through the noise?

# %%
examples = grid.both_methods(settings, settings.example_variables)
example = f"{settings.example_variables} variables a side and a true correlation of {settings.example_r:g}"
bands = pd.concat(
    experiments.weight_bands(design, grid.EXAMPLE_RATIOS, 200, settings.seed) for design in examples
)
report.figure(
    "weight-bands",
    figures.weight_bands(bands),
    f"The paper's Figure 3A and B: the middle 95% of the estimates of each weight, with {example}.",
)

# %% [markdown]
# *Stability* is the similarity of the weights from two independent studies. Unlike the error, it can be
# measured in real data. But two studies can agree and both be wrong.

# %%
largest = f"{max(settings.variables)} variables a side"
report.figure(
    "weight-stability",
    figures.similarity_curves(curves, "weight_stability", "Weight stability"),
    f"The paper's Figure 3C and D, with {largest}.",
)
sizes = experiments.sweep_sizes(sweep, designs, Goal(), settings.effort, settings.seed)
report.save_table("required-sizes", sizes)
report.figure(
    "weight-sizes",
    figures.size_maps(sizes, "weight"),
    "The paper's Figure 3E and F: the participants needed for a weight error of 0.1.",
)

# %% [markdown]
# ## Bias toward the first principal component
#
# PLS maximises covariance, so noise is loudest along the components with the most variance. With two
# variables a side, a weight vector is just an angle.

# %%
angles = pd.concat(
    experiments.weight_angles(design, grid.EXAMPLE_RATIOS, 5000, settings.seed)
    for design in grid.both_methods(settings, 2)
)
report.figure("weight-angles", figures.weight_angles(angles), "The paper's Figure 4A and B, unrolled.")

# %% [markdown]
# With many variables, similarity is the absolute cosine of the weights with each component.

# %%
profiles = pd.concat(
    experiments.component_profiles(design, grid.EXAMPLE_RATIOS, 200, settings.seed) for design in examples
)
report.figure(
    "components",
    figures.component_profiles(profiles),
    f"The paper's Figure 4C and D, with {example}. The dashed line is for unrelated sides, at the "
    "fewer samples.",
)
report.figure(
    "first-component",
    figures.similarity_curves(curves, "pc1_similarity", "Similarity to the first component"),
    f"The paper's Figure 4E and F, with {largest}. The dashed line is the mean for a random direction.",
)

# %% [markdown]
# ## Loadings and cross-loadings
#
# A loading correlates a variable with its own side's score, and a cross-loading with the other side's.
# Which profile reaches an error of 0.1 first?

# %%
report.figure(
    "cross-loadings",
    figures.cross_loadings(sizes),
    "The paper's Figure 7. Below the dashed line, cross-loadings need fewer participants than loadings.",
)

# %% [markdown]
# ## The required sample size
#
# It is the least $n$ with 90% power and at most 10% error in the association, weights, scores and loadings.

# %%
focus = min(settings.r, key=lambda value: abs(value - settings.example_r))
report.figure(
    "required-sizes",
    figures.required_sizes(sizes, PER_VARIABLE, focus),
    "The paper's Figure 8. On the right, lines are geometric means and bands are ranges over the numbers of "
    "variables. Diamonds are read from the paper, where each side of PLS has a decay of -1.",
)

# %% [markdown]
# ## A line through the sizes
#
# The paper's calculator is a line fitted to such sizes, with random decays $a_x$ and $a_y$ for PLS:
#
# $$\ln(n) = b_0 - b_1 \, \ln(r) + b_2 \, \ln(p_x + p_y) - b_3 \, (a_x + a_y) .$$
#
# To check it, we fit it to the weaker half of the correlations and predict the stronger half, and the
# reverse.

# %%
varied = experiments.sweep_sizes(
    sweep, grid.random_decay_designs(settings), Goal(), settings.effort, settings.seed
)
coefficients, checks = grid.line_fits({"cca": sizes[sizes["method"] == "cca"], "pls": varied})
report.table(
    "log-linear",
    coefficients,
    "The paper's Figure S17. The coefficients trade off against each other, so compare predictions "
    "rather than single values. gemmr 0.4 also varies CCA's decay. The median miss is why smcca "
    "simulates each design instead.",
    digits={"median miss": ".0%"},
)
report.figure("split-half", figures.split_half(checks), "The paper's Figure S17B and C.")

# %% [markdown]
# ## Cross-validation, the bootstrap and sparse CCA
#
# Do the usual remedies make up for a small sample?

# %%
pair = grid.both_methods(settings, settings.supplement.variables)
draws = settings.supplement.n_draws
validation, resampled, sparse, plain = (
    experiments.sweep_errors(sweep, measure, which, grid.SUPPLEMENT_RATIOS, count, settings.seed)
    for measure, which, count in [
        (resampling.cross_validation_errors, pair, 4 * draws),
        (resampling.bootstrap_errors, pair, draws),
        (resampling.sparse_errors, pair[:1], draws),
        (experiments.mean_errors, pair[:1], 10 * draws),
    ]
)
for name, table in {"cross-validation": validation, "bootstrap": resampled, "sparse": sparse}.items():
    report.save_table(name, table)
report.say(
    f"These studies have {pair[0].px} variables a side and a true correlation of {settings.example_r:g}."
)
report.figure(
    "cross-validation",
    figures.cross_validation(validation),
    "The paper's Figure S7: the strength in sample, and over five folds.",
)
report.figure(
    "bootstrap",
    figures.bootstrap(resampled),
    "The paper's Figure S8: errors of the fit and of its bootstrap resamples. On the right, the spread of a "
    "weight over resamples, as a share of its spread over independent studies.",
)
report.figure(
    "sparse",
    figures.sparse(sparse, plain),
    "The paper's Figure S18, as curves. The true weights are not sparse, and each study tunes its "
    "own bounds.",
)

# %% [markdown]
# ## The published results beside ours

# %%
findings = Findings(sizes, coefficients, profiles, validation, resampled, sparse, focus)
report.table("published", findings.beside_published(), "Helmer et al. (2020) and this run.")
for question, answer in findings.answers().items():
    report.answer(answer, lead=question)
report.record(
    samples_per_variable={"r": focus, **findings.needed},
    pc1_similarity=dict(findings.pc1),
    cross_loading_ratio=dict(findings.cross_loading_ratio),
)
report.headline({f"{name.upper()} samples per variable": value for name, value in findings.needed.items()})
report.finish()
