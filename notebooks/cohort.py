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
# # What links these sets of measurements?
#
# A **mode** is a weighted sum of the variables on one side, X, that moves with a weighted sum of those on
# the other, Y. Such sums can be found in pure noise, so this report tests each mode, measures it in
# participants who were not used to find it, and checks whether its make-up would replicate.

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of the lines below
example = "nhanes"  # shipped data; for your own, give each block a `file`, and name the `id` column
blocks = {"diet": {"preset": "nhanes-diet"}, "metals": {"preset": "nhanes-metals"}}  # one for each sub-study
x = ["diet"]  # the blocks on one side
y = ["metals"]  # and those on the other
confounds = {"terms": ["age", "sex", "income"]}  # removed from every variable first
method = "cca"  # or "pls", "sparse-cca" or "multiset"
missing = "shrunk-em"  # how absent blocks and scattered cells are handled
n_components = 2  # how many modes to fit
n_resamples = 199  # for the test: the least possible p is 1 / (1 + n_resamples)
n_bootstrap = 50  # draws for the loadings' intervals
seed = 0  # fixes every random draw

# %%
import smcca
from smcca import plot, sections

report = smcca.Report("cohort")
settings = report.settings

cohort = smcca.load_study(settings.only([*settings.x, *settings.y] or settings.blocks))
report.source(cohort.origin)

# %%
models = {"cca": smcca.CCA, "pls": smcca.PLS, "sparse-cca": smcca.SparseCCA, "multiset": smcca.MultisetCCA}
screen = settings.screen and smcca.Screen(**dict(settings.screen))
model = models[settings.method](**settings.model_options(), screen=screen, random_state=settings.seed)

analysis = smcca.analyse(
    cohort,
    x=settings.x,
    y=settings.y,
    model=model,  # or any other, such as smcca.CCA(3, ridge="cv")
    n_resamples=settings.n_resamples,
    n_bootstrap=settings.n_bootstrap,
    random_state=settings.seed,
    alpha=settings.alpha,
    n_splits=settings.n_splits,
    n_repeats=settings.n_repeats,
    test=settings.test,
    permutations=settings.permutations and smcca.read_permutations(*dict(settings.permutations).values()),
    stability=settings.stability,
)

# %%
report.show(sections.design(analysis))
report.show(analysis)

# %% [markdown]
# ## Who is in the analysis?
#
# A **block** is one sub-study's variables. The **overlap** is the participants with at least one block on
# each side. They alone show how the sides are linked, so the overlap is the sample size to quote.
# Others who are analysed add to what is known of their own side.

# %%
report.figure("participant-flow", plot.flow(analysis), "The flow of participants.")
report.show(sections.participants(analysis))

# %% [markdown]
# ## What is missing?
#
# Gaps are of two kinds: whole blocks, for those who did not take part, and scattered cells within a block.

# %%
report.show(sections.missingness(analysis))
if len(analysis.counts.patterns.counts) > 1:
    report.figure(
        "missingness", plot.missingness(analysis), "Patterns of absent blocks among those enrolled."
    )
report.show(sections.overlaps(analysis))

# %% [markdown]
# ## How were the data prepared?
#
# Skew and outliers can hide a link, and confounds that are adjusted for too stiffly can make one. Any
# automatic choice here looks at one side at a time, never at the link, so it leaves the test valid.

# %%
report.show(sections.preparation(analysis))

# %% [markdown]
# ## Are the modes real?
#
# Given the confounds, the covariance $\Sigma$ of all variables is estimated across the gaps. A mode's weights
# $a$ and $b$ give each participant the scores $u = a^\top x$ and $v = b^\top y$, whose correlation is
#
# $$r = \frac{a^\top \Sigma_{xy} b}{\sqrt{a^\top \Sigma_{xx} a} \, \sqrt{b^\top \Sigma_{yy} b}}.$$
#
# CCA chooses the weights that make $r$ largest. PLS makes the numerator largest for weights of unit length,
# ridge lies between the two, and sparse CCA also limits the weights' absolute sum. Each later mode does the
# same with what the earlier ones leave.
#
# The test breaks the link between the sides $B$ times, leaving gaps, confounds and families as they are. If
# $m$ of those resamples are at least as strong as the data, $p = (1 + m) / (1 + B)$. Each mode is tested
# given the earlier ones, and cannot pass unless they do.

# %%
report.show(sections.significance(analysis))
caption = "The test's own statistic for each mode, against its values with the link broken."
report.figure("null-distributions", plot.null(analysis), caption)

# %% [markdown]
# ## How large are they?
#
# Three things are called r. The in-sample one is too high, because the weights also fit noise. The held-out
# one is too low, because each fold's weights are imperfect. The one to quote corrects for both, and
# for gaps.

# %%
report.show(sections.sizes(analysis))
report.figure("correlations", plot.strength(analysis), "The size of each mode, beside what noise gives.")
caption = "Participants' scores for mode 1. So that no one is shown, cells of under 5 people are left out."
report.figure("scores-1", plot.scores(analysis, mode=1, binned=True), caption)

# %% [markdown]
# ## What are they made of?
#
# A **loading** is a variable's correlation with its own side's score, $\mathrm{corr}(x_j, u)$. Unlike a
# weight, it does not swing when variables are correlated. A mode with every sign reversed is the same mode.
# These are associations: they do not say what causes what.

# %%
report.show(sections.blocks(analysis))
marks = ", with 95% intervals. An open circle's interval includes zero." if analysis.draws else "."
for mode in sorted({1, *analysis.readable[:5]}):
    report.show(sections.mode(analysis, mode))
    figure = plot.loadings(analysis, mode, top=settings.n_loadings)
    report.figure(f"loadings-{mode}", figure, f"Loadings of mode {mode}{marks}")
    for block in cohort.origin.nodes:
        caption = f"Loadings of mode {mode} in {cohort.block_label(block)}, by pair of nodes."
        report.figure(f"matrix-{mode}-{block}", plot.matrix(analysis, block, mode), caption)
report.show(sections.loadings(analysis))

# %% [markdown]
# ## Would the loadings replicate?
#
# A small p-value says that a link exists, not that its loadings are right: those take more participants. So
# the model is refitted to pairs of separate subsamples, whose loadings $\ell_1$ and $\ell_2$ are compared by
#
# $$\mathrm{agreement} = \frac{|\ell_1^\top \ell_2|}{\|\ell_1\| \, \|\ell_2\|}.$$

# %%
if analysis.stability:
    caption = "Fits to pairs of separate subsamples, up to half the cohort. Look for curves that level off."
    report.figure("stability", plot.stability(analysis), caption)
report.show(sections.stability(analysis))

# %%
if cohort.origin.outcomes:  # the setting `outcomes`; any table by ID will do
    associations = analysis.associate(cohort.others[list(cohort.origin.outcomes)])
    report.heading("What else do the modes relate to?", level=2)
    report.show(sections.associations(analysis))
    drawn = associations[associations["mode"].isin([1, *analysis.readable])]
    report.figure("associations", plot.associations(drawn, alpha=analysis.alpha), "Scores against outcomes.")

# %%
for name in cohort.origin.compare:  # the setting `compare`; any labels by ID will do
    comparison = analysis.compare(cohort.others[name])
    report.heading(f"Does the link differ by {cohort.label(name)}?", level=2)
    report.show(sections.groups(analysis, name))
    report.figure(f"groups-{name}", plot.groups(comparison), "Each mode in each group.")

# %% [markdown]
# ## Do other choices change the answer?
#
# Each row changes one choice. Leaving out those who lack a block also changes who is studied, and leaving
# out the confounds changes what is being asked.

# %%
if settings.sensitivity:
    report.show(sections.sensitivity(analysis))
else:
    report.say("This was skipped, because the setting sensitivity is false.")

# %% [markdown]
# ## Methods, for a manuscript
#
# This text is written from the record of what was run.

# %%
methods = analysis.methods()
report.show(methods)
if path := report.file("methods.txt"):
    path.write_text(methods.text, encoding="utf-8")

# %%
if settings.scores:
    report.save_participants("scores", analysis.scores())
if settings.save_model and (path := report.file("model.npz")):
    smcca.save_model(analysis.model, path)
    report.notice("model.npz holds the fitted model. Check it against your disclosure rules before export.")
elif settings.save_model:
    report.say("The model was not saved. Set `report_folder` in the parameters cell.")
results = analysis.to_dict()
report.record(**results)
first = {"p": "p_values", "r": "r", "In-sample r": "correlations", "Held-out r": "held_out_correlations"}
report.headline({"Overlap": results["n"]["overlap"]} | {name: results[key][0] for name, key in first.items()})
report.finish()
