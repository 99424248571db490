# %% [markdown]
# # What links these sets of measurements?
#
# A **mode** is a weighted sum of the variables on one side, X, that moves with a weighted sum of those on
# the other, Y. Such sums can be found in pure noise, so this report tests each mode, measures it in
# participants who were not used to find it, and checks whether its make-up would replicate.

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of everything below
example = "nhanes"
blocks = {
    "diet": {"preset": "nhanes-diet", "transform": "rank-normal"},
    "metals": {"preset": "nhanes-metals", "transform": "rank-normal"},
}
x = ["diet"]
y = ["metals"]
confounds = {"terms": ["age", "sex", "income"]}
method = "cca"
missing = "shrunk-em"
n_components = 2
n_resamples = 199
n_bootstrap = 50
seed = 0

# %%
from smcca.analysis import sections, tables, verdicts
from smcca.analysis.analysis import Analysis
from smcca.analysis.manuscript.methods import model_name
from smcca.analysis.manuscript.sections import show_methods, show_missingness, show_participants
from smcca.analysis.sufficiency import sufficiency, sufficiency_text
from smcca.runner.report import Report
from smcca.runner.schemas.cohort import Settings

report = Report(Settings, globals())
analysis = Analysis(report.settings)  # reads the files and fits `analysis.model`
sections.show_design(report, analysis)

# %% [markdown]
# ## Who is in the analysis?
#
# A **block** is one sub-study's variables. The **overlap** is the participants with at least one block on
# each side. They alone show how the sides are linked, so the overlap is the sample size to quote.
# Others who are analysed add to what is known of their own side.

# %%
show_participants(report, analysis.study, analysis.fitted)

# %% [markdown]
# ## What is missing?
#
# Gaps are of two kinds: whole blocks, for those who did not take part, and scattered cells within a block.

# %%
show_missingness(report, analysis.study, analysis.missingness)

# %% [markdown]
# ## Are the modes real?
#
# Once the confounds are removed, the covariance $\Sigma$ of all variables is estimated across the gaps. A
# mode's weights $a$ and $b$ give each participant the scores $u = a^\top x$ and $v = b^\top y$, whose
# correlation is
#
# $$r = \frac{a^\top \Sigma_{xy} b}{\sqrt{a^\top \Sigma_{xx} a} \, \sqrt{b^\top \Sigma_{yy} b}}.$$
#
# CCA chooses the weights that make $r$ largest. PLS makes the numerator largest for weights of unit length,
# ridge lies between the two, and sparse CCA also limits the weights' absolute sum. Each later mode does the
# same with what the earlier ones leave.

# %%
report.say(f"This report uses {model_name(analysis.model)}.")

# %% [markdown]
# The test breaks the link between the sides $B$ times, leaving gaps, confounds and families as they are. If
# $m$ of those resamples are at least as strong as the data,
#
# $$p = \frac{1 + m}{1 + B}.$$
#
# Each mode is tested with the earlier ones removed, and cannot pass unless they do.

# %%
report.answer(verdicts.is_real(analysis), lead="Is it real?")
sections.show_test(report, analysis)

# %% [markdown]
# ## How large are they?
#
# The in-sample correlation is too high, because the weights also fit noise. The held-out correlation scores
# participants who had no part in any fitted step. It runs low, and is the safer one to quote.

# %%
report.answer(verdicts.how_large(analysis), lead="How large?")
sections.show_sizes(report, analysis)

# %% [markdown]
# ## What are they made of?
#
# A **loading** is a variable's correlation with its own side's score, $\mathrm{corr}(x_j, u)$. Unlike a
# weight, it does not swing when variables are correlated. A mode with every sign reversed is the same mode.
# These are associations: they do not say what causes what.

# %%
sections.show_loadings(report, analysis)

# %% [markdown]
# ## Would the loadings replicate?
#
# A small p-value says that a link exists, not that its loadings are right: those take more participants. So
# the model is refitted to pairs of separate subsamples, whose loadings $\ell_1$ and $\ell_2$ are compared
# by
#
# $$\mathrm{agreement} = \frac{|\ell_1^\top \ell_2|}{\|\ell_1\| \, \|\ell_2\|}.$$

# %%
report.answer(verdicts.can_interpret(analysis), lead="Can the loadings be interpreted?")
sections.show_stability(report, analysis)

# %% [markdown]
# A second check simulates studies with as many variables, to find the overlap that the first mode needs.

# %%
enough = sufficiency(analysis)
report.answer(sufficiency_text(enough), lead="Enough participants?")
sections.show_sufficiency(report, analysis, enough)

# %% [markdown]
# ## Do other choices change the answer?
#
# The analysis is repeated on those who have every block, with another way of filling gaps, and without the
# confounds. The first also changes who is studied, and the last what is being asked.

# %%
sections.show_sensitivity(report, analysis)

# %% [markdown]
# ## Methods, for a manuscript
#
# This text is written from what was run. It is also in `methods.txt`.

# %%
show_methods(report, sections.methods_paragraphs(analysis))

# %%
for notice in verdicts.mode_notices(analysis):
    report.notice(notice)
sections.write_requested(report, analysis)
report.record(**tables.results(analysis, enough))
report.headline(tables.headline(analysis))
report.finish()
