# %% [markdown]
# # Which of a cohort's sub-studies are linked?
#
# Few participants take part in every sub-study. This report takes the sub-studies two at a time and then
# all at once, asks what links them, and checks whether the way of handling the gaps changes the answer. It
# follows the UK Biobank analyses of Radosavljević, Smith and Nichols (2025) and of Helmer et al. (2020).

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of everything below
example = "synthetic-ukbiobank"
synthetic_participants = 2000
blocks = {
    "dmri": {"preset": "ukb-dmri", "fields": ["25488-25493"]},
    "food": {"preset": "ukb-food-preferences", "fields": [20614, 20631, 20676, 20687, 20715]},
    "nmr": {"preset": "ukb-nmr", "fields": [23406, 23407, 23450, 23451, 23457]},
}
confounds = {"names": {"age": "21003-2.0", "sex": "31-0.0"}}
methods = ["softimpute+em", "mean"]
n_splits = 3
n_resamples = 199
seed = 0

# %%
import smcca
from smcca.analysis.manuscript.flow import totals
from smcca.analysis.manuscript.methods import data_paragraph, inference_paragraph, model_paragraph
from smcca.analysis.manuscript.sections import (
    introduce,
    show_methods,
    show_missingness,
    show_participants,
    write_scores,
)
from smcca.analysis.ukbiobank import findings, sections
from smcca.analysis.ukbiobank.pairs import analyse_pairs, fit_together
from smcca.data.load import load_study
from smcca.runner.report import Report
from smcca.runner.schemas.ukbiobank import Settings

report = Report(Settings, globals())
settings = report.settings
study = load_study(settings)
together, left_out = fit_together(study, settings)
introduce(report, study, together.model)

# %% [markdown]
# ## Who is in the analysis?
#
# Each sub-study's variables are a **block**. This is the flow for all blocks at once; each pair has its own
# overlap, further down.

# %%
show_participants(report, study, together)

# %% [markdown]
# ## What is missing?
#
# Gaps are structured, where someone did not take part in a sub-study, or scattered within it. The two
# tables are the first paper's Tables 1 and 2.

# %%
missingness = smcca.describe_missingness(study.blocks, study.confounds, random_state=settings.seed)
show_missingness(report, study, missingness)
caption = "The share of those enrolled who took part in both sub-studies."
report.table("overlap", findings.overlap_table(study, missingness), caption, digits=".1%")

# %% [markdown]
# ## Which pairs are linked, and by what?
#
# With the confounds removed, canonical correlation analysis (CCA) finds the weighted sums $u = a^\top x$
# and
# $v = b^\top y$ of two sub-studies that correlate most. That first **mode** is tested by flipping signs to
# break the link, and measured in participants held out of the fit. A **loading**, $\mathrm{corr}(x_j, u)$,
# says what a mode is made of; the figures are the first paper's Figures 6 and 7, for every pair.

# %%
pairs, problems = analyse_pairs(study, settings, report.sweep)
for problem in [*left_out, *problems]:
    report.notice(problem)
sections.show_links(report, study, pairs)

# %% [markdown]
# ## Does the handling of gaps matter?
#
# This is the first paper's Table 4. Every method is fitted to the same 80% of participants, and scored on
# those of the other 20% who took part in both sub-studies.
#
# | Method | Scattered cells | Absent blocks |
# |:--|:--|:--|
# | `shrunk-em`, the default | EM | EM, with a prior that steadies the weights |
# | `exact-em` | EM | EM: maximum likelihood |
# | `mean+em`, `softimpute+em`, `mice+em` | imputed within the block | EM: the paper's proposal |
# | `mean`, `softimpute`, `mice` | imputed | imputed |
# | `pairwise` | left out pair by pair | the same |
# | any of them with `:complete-blocks` | as above | the participant is dropped |

# %%
sections.show_comparison(report, pairs)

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
held_out = sections.show_multiset(report, study, together)

# %% [markdown]
# ## Are the weights stable?
#
# This is the second paper's Figure 5. As subsamples grow, the in-sample and held-out correlations should
# meet, and weights from separate participants should agree. Partial least squares (PLS) can seem stable
# only because its weights are drawn to each side's first principal component, PC 1.

# %%
stability = sections.show_subsamples(report, study, pairs)

# %% [markdown]
# ## Methods, for a manuscript
#
# This text is written from what was run. It is also in `methods.txt`.

# %%
paragraphs = [
    data_paragraph(study, together.model),
    f"{model_paragraph(together.model)} {inference_paragraph(study, held_out=held_out)}",
    findings.pairs_paragraph(settings, pairs),
    inference_paragraph(study, pairs[0].test, stability=stability),
]
show_methods(report, paragraphs)

# %%
if settings.scores:
    write_scores(report, together.model, together.cohort, settings.id)
report.record(n=totals(together.model.counts_))
sections.record(report, pairs, together, held_out)
report.finish()
