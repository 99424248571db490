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
# # What do published canonical correlations show?
#
# CCA reports a large correlation even from noise when there are few participants for each variable. Given
# only a paper's $n$, its numbers of variables and its correlation, this report asks which true correlations
# could have produced it, and how far its weights are likely to be from the truth (Helmer et al. 2020, Figure
# 6).

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of the lines below
file = None  # your own table, with columns n, px, py, r and optionally study
error = 0.1  # the largest weight error that counts as accurate
seed = 0  # fixes the simulation

# %%
import smcca

report = smcca.Report("literature")
settings = report.settings

# %% [markdown]
# ## The studies
#
# Each study is simulated at its own size, over all true correlations. A true correlation is *compatible* if
# the reported one lies in the middle 95% of what it gives. The *weight error*, one minus the absolute cosine
# of estimated and true weights on the worse side, is that of the simulated studies which report the same
# correlation. For a single study, call `smcca.appraise(n, px, py, r)`.

# %%
review = smcca.planning.appraise_published(settings.file, settings.error, settings.seed, report.sweep)
report.add_input(review.path)
report.show(review)

# %% [markdown]
# ## Reported correlations against study size
#
# If the reported values measured the biology, they would not depend on how many samples each variable has.

# %%
report.figure(
    "correlations",
    smcca.plot.published(review),
    "Each point is a published CCA. The curves show what CCA of 64 + 64 variables reports on average at each "
    "true correlation. Studies with fewer or unequal numbers of variables lie a little lower.",
)

# %% [markdown]
# ## Study by study

# %%
report.figure(
    "ranges",
    smcca.plot.appraisals(review),
    "Above, each reported correlation and the true ones compatible with it. Below, the expected weight error "
    "and the middle 95% of matching simulations; the dashed line is the limit for accurate weights.",
)

# %% [markdown]
# ## Assumptions
#
# - A later mode, or a regularised or held-out value, can fall below what noise gives. Its compatible range is
#   then 0 to 0, and means little.
# - Each side is whitened. In the original variables the weight error is usually larger.
# - Before seeing a study, every true correlation from 0 to 1 is taken as equally likely.

# %%
median_error = review.appraised["weight_error"].median()
report.record(
    studies=len(review.studies),
    appraised=len(review.appraised),
    stable=review.n_accurate,
    median_weight_error=median_error,
    r_squared=review.r_squared,
)
report.headline(
    {
        "Appraised": len(review.appraised),
        "Accurate weights": review.n_accurate,
        "Median weight error": median_error,
    }
)
report.finish()
