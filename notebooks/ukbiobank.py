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
# # Which of a cohort's sub-studies are linked?
#
# Few participants take part in every sub-study. This report takes the sub-studies two at a time and then
# all at once, asks what links them, and checks whether the way of handling the gaps changes the answer. It
# follows the UK Biobank analyses of Radosavljević, Smith and Nichols (2025) and of Helmer et al. (2020).

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of the lines below
example = "synthetic-ukbiobank"  # made-up people; for your own export, replace this by `file`
synthetic_participants = 2000  # how many to make up
blocks = {  # one for each sub-study: a preset, narrowed here to a few of its fields
    "dmri": {"preset": "ukb-dmri", "fields": ["25488-25493"]},
    "food": {"preset": "ukb-food-preferences", "fields": [20614, 20631, 20676, 20687, 20715]},
    "nmr": {"preset": "ukb-nmr", "fields": [23406, 23407, 23450, 23451, 23457]},
}
confounds = {"names": {"age": "21003-2.0", "sex": "31-0.0"}}  # removed from every variable first
missing = "shrunk-em"  # the way of handling gaps that gives the results
methods = ["softimpute+em", "mean"]  # the other ways, to set beside it
n_splits = 3  # into training and test participants, for that comparison
n_resamples = 199  # for each test: the least possible p is 1 / (1 + n_resamples)
n_bootstrap = 50  # draws for the loadings' intervals
seed = 0  # fixes every random draw

# %%
import smcca
from smcca import plot, sections

report = smcca.Report("ukbiobank")
settings = report.settings

cohort = smcca.load_study(settings)
report.source(cohort.origin)

# %% [markdown]
# Each sub-study's variables are a **block**. There is one model for each pair of blocks, and one for all of
# them at once.

# %%
options = {
    "missing": settings.missing,
    "missing_confounds": settings.missing_confounds,
    "n_pcs": settings.n_pcs,
    "screen": settings.screen and smcca.Screen(**dict(settings.screen)),
    "random_state": settings.seed,
}
draws = {
    "n_resamples": settings.n_resamples,
    "n_bootstrap": settings.n_bootstrap,
    "random_state": settings.seed,
}

pairs = smcca.analyse_pairs(cohort, smcca.CCA(ridge=settings.ridge, **options), **draws)
multiset = smcca.MultisetCCA(settings.n_components, ridge=settings.ridge, **options)
together = smcca.analyse(cohort, pairs.blocks, model=multiset, **draws)
report.show(sections.design(together))

# %% [markdown]
# ## Who is in the analysis?
#
# This is the flow for all blocks at once. Each pair has its own overlap, further down.

# %%
report.figure("participant-flow", plot.flow(together), "The flow of participants.")
report.show(sections.participants(together))

# %% [markdown]
# ## What is missing?
#
# Gaps are structured, where someone did not take part in a sub-study, or scattered within it. The tables
# follow the first paper's Tables 1 and 2.

# %%
report.show(sections.missingness(together))
report.figure("missingness", plot.missingness(together), "Patterns of absent blocks among those enrolled.")
report.show(sections.overlaps(together))

# %% [markdown]
# ## How were the data prepared?
#
# Any automatic choice here looks at one side at a time, never at a link, so it leaves the tests valid.

# %%
report.show(sections.preparation(together))

# %% [markdown]
# ## Which pairs are linked, and by what?
#
# With the confounds removed, canonical correlation analysis (CCA) finds the weighted sums $u = a^\top x$ and
# $v = b^\top y$ of two sub-studies that correlate most. That first **mode** is tested by flipping signs to
# break the link, and measured in participants held out of the fit. A **loading**, $\mathrm{corr}(x_j, u)$,
# says what a mode is made of; the figures are the first paper's Figures 6 and 7, for every pair.

# %%
report.show(pairs)

# %%
for number, (x, y) in enumerate(pairs, start=1):
    report.heading(pairs.title((x, y)), level=4)
    report.show(pairs.describe((x, y)))
    caption = f"{pairs.title((x, y))}: the variables that correlate most with their own side's score."
    report.figure(f"loadings-{number}-{x}-{y}", plot.loadings(pairs[x, y], top=6), caption)

# %% [markdown]
# ## Does the handling of gaps matter?
#
# This is the first paper's Table 4. Every method is fitted to the same 80% of participants, and scored on
# those of the other 20% who took part in both sub-studies.
#
# | Method | Scattered cells | Absent blocks |
# |:--|:--|:--|
# | `shrunk-em`, the default | EM | EM, with a prior that shrinks the link |
# | `exact-em` | EM | EM: maximum likelihood |
# | `mean+em`, `softimpute+em`, `mice+em` | imputed within the block | EM: the paper's proposal |
# | `mean`, `softimpute`, `mice` | imputed | imputed |
# | `pairwise` | left out pair by pair | the same |
# | any of them with `:complete-blocks` | as above | the participant is dropped |

# %%
comparisons = pairs.compare_methods(settings.methods, settings.n_splits, sweep=report.sweep)
report.show(comparisons)
if len(comparisons.scores) > 1:
    caption = "Each method against the first, with 95% intervals. An open circle's interval includes zero."
    report.figure("method-differences", plot.methods_by_pair(comparisons), caption)

# %% [markdown]
# ## What do they share?
#
# Multiset CCA gives each sub-study $i$ its own weights $a_i$, chosen to maximise
#
# $$\frac{\sum_{i \ne j} a_i^\top \Sigma_{ij} a_j}{\sum_i a_i^\top \Sigma_{ii} a_i}.$$
#
# It needs only the covariance $\Sigma$, so it works even if hardly anyone took part in everything. A mode
# can be carried by a few of the sub-studies: look at the pairs, not only at their mean.

# %%
report.show(sections.shared(together))
report.figure("multiset-loadings", plot.loadings(together, mode=1), "Loadings of the first multiset mode.")

# %% [markdown]
# ## Are the loadings stable?
#
# This is the second paper's Figure 5. As subsamples grow, the in-sample and held-out correlations should
# meet, and fits to separate participants should agree. Partial least squares (PLS) can seem stable only
# because its weights are drawn to each side's first principal component, PC 1.

# %%
cca = pairs[settings.stability_pair or pairs.strongest]
pls = smcca.analyse(cohort, *cca.sides.values(), model=smcca.PLS(1, **options), **draws)
report.show(sections.stability_by_model(cca, pls))
for name, analysis in {"CCA": cca, "PLS": pls}.items():
    if analysis.stability:
        caption = f"{name}, in pairs of subsamples that share no participant."
        report.figure(f"stability-{name.lower()}", plot.stability(analysis), caption)

# %% [markdown]
# ## Methods, for a manuscript
#
# This text is written from the record of what was run.

# %%
manuscript = sections.pair_methods(together, comparisons)
report.show(manuscript)
if path := report.file("methods.txt"):
    path.write_text(manuscript.text, encoding="utf-8")

# %%
if settings.scores:
    report.save_participants("scores", together.scores())
results = together.to_dict()
report.record(n=results.pop("n"), pairs=comparisons.to_dict(), multiset={"blocks": pairs.blocks, **results})
largest = pairs.table["held_out"].max()
report.headline({"Pairs": len(pairs.table), "Pairs linked": len(pairs.linked), "Largest held-out r": largest})
report.finish()
