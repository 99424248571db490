# %% [markdown]
# # What do published canonical correlations show?
#
# CCA reports a large correlation even from noise when there are few participants for each variable. Given
# only a paper's $n$, its numbers of variables and its correlation, this report asks which true correlations
# could have produced it, and how far its weights are likely to be from the truth (Helmer et al. 2020, Figure
# 6).

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of everything below
file = None  # your own table, with columns n, px, py, r and optionally study
error = 0.1
seed = 0

# %%
from smcca.planning.appraisal import share_explained_by_size
from smcca.planning.literature import (
    CREDIT,
    PUBLISHED_R_SQUARED,
    SHIPPED,
    appraise_studies,
    read_studies,
)
from smcca.plot import literature as figures
from smcca.runner.report import Report
from smcca.runner.schemas.literature import Settings

report = Report(Settings, globals())
settings = report.settings

# %% [markdown]
# ## The studies
#
# Each study is simulated at its own size, over all true correlations. A true correlation is *compatible* if
# the reported one lies in the middle 95% of what it gives. The *weight error*, one minus the absolute cosine
# of estimated and true weights on the worse side, is that of the simulated studies which report the same
# correlation.

# %%
source = settings.file or SHIPPED
report.add_input(source)
studies = appraise_studies(report.sweep, read_studies(source), settings.seed)
appraised = studies.dropna(subset="weight_error")
report.say(f"{source.name} lists {len(studies):,} CCAs." if settings.file else CREDIT)
report.answer(figures.stability_sentence(appraised, settings.error), lead="Can their weights be trusted?")
report.answer(figures.truth_sentence(appraised), lead="Are the associations real?")

# %% [markdown]
# ## Reported correlations against study size
#
# If the reported values measured the biology, they would not depend on how many samples each variable has.

# %%
sized = studies.dropna(subset="per_variable")
r_squared = share_explained_by_size(sized["r"], sized["per_variable"])
if r_squared is not None:
    report.answer(figures.size_sentence(sized, r_squared), lead="What predicts a reported correlation?")
if not settings.file:
    report.say(
        f"Helmer et al. report R² = {PUBLISHED_R_SQUARED} for these studies; here it is {r_squared:.3f}."
    )
report.figure(
    "correlations",
    figures.correlation_figure(sized, settings.seed),
    f"Each point is a published CCA. The curves show what CCA of {figures.CURVE_VARIABLES} + "
    f"{figures.CURVE_VARIABLES} variables reports on average at each true correlation. Studies with fewer or "
    "unequal numbers of variables lie a little lower. The nearer to noise, the larger the weight error.",
)

# %% [markdown]
# ## Study by study

# %%
report.figure(
    "ranges",
    figures.range_figure(appraised, settings.error),
    "Above, each reported correlation and the true ones compatible with it. Below, the expected weight error "
    "and the middle 95% of matching simulations; the dashed line is the limit for stable weights.",
)
report.table(
    "appraisals",
    figures.readable(studies),
    "Every CCA. Noise r is the mean correlation that unrelated sides give at the same sizes, and p is the "
    "chance that they give the reported one or more.",
    digits={"n": 0, "px": 0, "py": 0, "per variable": 1, "p": 3},
    max_rows=200,
    folded=len(studies) > 25,
)

# %% [markdown]
# ## Assumptions
#
# - Each value is the first, in-sample correlation of an unregularised CCA. A later mode or a regularised or
#   held-out value can fall below what noise gives; its compatible range is then 0 to 0, and means little.
# - The data are Gaussian with one true mode, and each side is whitened. In the original variables the weight
#   error is usually larger.
# - Before seeing a study, every true correlation from 0 to 1 is taken as equally likely.

# %%
headline = {
    "appraised": len(appraised),
    "stable": (appraised["weight_error"] <= settings.error).sum(),
    "median_weight_error": appraised["weight_error"].median(),
    "r_squared": r_squared,
}
report.record(studies=len(studies), **headline)
report.headline({name.replace("_", " ").capitalize(): value for name, value in headline.items()})
report.finish()
