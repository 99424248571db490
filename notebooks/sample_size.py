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
# # How many participants does this study need?
#
# CCA and PLS choose weights to make an association as strong as they can. With too few participants they
# overstate it, and the weights follow noise. This report simulates your design at many sizes, in
# populations where the truth is known, and finds the size at which the results can be trusted.

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of the lines below
px = 8  # variables, or principal components kept, in X
py = 6  # and in Y
r = 0.4  # the true correlation to plan for
method = "cca"  # or "pls"
decay = [0, 0]  # how each side's variances fall with rank: 0 is flat, -1 is typical
pilot = None  # a saved model of pilot data, in place of px, py and decay
p_sm = [0, 0]  # the shares of participants who will lack all of X, and all of Y
p_um = 0  # the share of the remaining cells that will be missing
overlap = None  # the share who will have both sides, if the design fixes it
design_effect = 1  # above 1 for clusters or survey weights
power = 0.9  # the least chance of p < 0.05
error = 0.1  # the largest mean error
n = None  # how many you can enrol, to see what that supports
other_r = [0.2, 0.6]  # other true correlations, to see what a wrong guess costs
seed = 0  # fixes the simulation

# %%
import smcca

report = smcca.Report("sample_size")
settings = report.settings

study = {
    "px": settings.px,
    "py": settings.py,
    "method": settings.method,
    "decay": settings.decay,
    "pilot": settings.pilot and smcca.load_model(settings.pilot),
    "design_effect": settings.design_effect,
    "power": settings.power,
    "error": settings.error,
    "criterion": settings.criterion,
    "random_state": settings.seed,
}
gaps = {"p_sm": settings.p_sm, "p_um": settings.p_um, "overlap": settings.overlap}

# %% [markdown]
# ## The criteria
#
# Each simulated study is compared with the population that it came from (Helmer et al. 2020). With true
# weights $w$ and estimated weights $\hat w$, and taking the worse of the two sides:
#
# | Criterion | What is averaged over studies |
# |:--|:--|
# | Power | Whether the first mode has $p < 0.05$ |
# | Association error | Estimate ÷ truth - 1, of the correlation (CCA) or the covariance (PLS) |
# | Weight error | 1 - the absolute cosine of $\hat w$ and $w$ |
# | Score error | 1 - the absolute Spearman correlation of estimated and true scores, in new participants |
# | Loading error | 1 - the absolute correlation of estimated and true loadings |
# | Cross-loading error | The same for cross-loadings, measured in a new sample of the same size |
#
# The study needs the largest size that any required criterion asks for.

# %%
plan = smcca.sample_size(r=settings.r, **study, **gaps)
report.show(plan)

if plan.design.has_gaps:
    complete = smcca.sample_size(r=settings.r, **study)
    report.answer(
        f"With nothing missing, {complete.n:,} participants would do. "
        f"The gaps multiply that by {plan.n / complete.n:.2f}.",
        lead="What do the gaps cost?",
    )

# %% [markdown]
# ## What a smaller or a larger study would give
#
# Errors fall roughly as $1/n$ once the mode can be detected, so halving an error takes twice the
# participants.

# %%
curves = plan.curves()
report.save_table("curves", curves)
report.figure(
    "curves",
    smcca.plot.sample_size(plan, curves),
    "Each criterion against the number enrolled. The dashed line is its target, the dot is where it is met, "
    "and the dotted line is the size to enrol. Orange decides; grey is not required.",
)

# %% [markdown]
# ## If the true correlation differs
#
# The true correlation is a guess, and the size grows roughly as $1/r^2$. A published in-sample
# correlation is a poor guess, as it is inflated: use a held-out one, or `smcca.appraise`.

# %%
sizes = plan.by_correlation(settings.other_r)
report.figure(
    "by-correlation",
    smcca.plot.size_by_correlation(sizes, settings.n),
    "Participants to enrol against the true correlation.",
)
caption = "The same in numbers; other correlations use fewer draws."
if not settings.pilot:
    caption += (
        " The last two columns are the fitted lines of Helmer et al.'s calculator, for 90% power and 10% "
        "error, as numbers to enrol. They know nothing of missing cells or of unequal sides."
    )
report.table("by-correlation", sizes, caption, digits=dict.fromkeys(sizes.columns, 0) | {"true r": "g"})

if settings.n:
    try:
        weakest = smcca.weakest_correlation(n=settings.n, **study, **gaps)
    except smcca.DataError as refusal:
        report.answer(f"Too little. {refusal}", lead=f"What can {settings.n:,} participants do?")
    else:
        report.show(weakest)
        report.record(weakest_correlation={"r": weakest.r, "by_criterion": weakest.by_criterion})

# %% [markdown]
# ## A paragraph for a grant

# %%
report.say(plan.justification())

# %% [markdown]
# ## Assumptions
#
# - The data are Gaussian, and there is one true mode. Further modes of similar strength need more
#   participants, and so does each confound column: add one for each.
# - Participants are unrelated and count equally, unless a design effect says otherwise.
# - Blocks and cells are missing completely at random, and the analysis uses the default, `shrunk-em`.
# - Without a pilot, the true weights are random and the variables are each side's principal components.
#   Real, correlated variables can need several times as many participants for accurate weights.

# %%
report.record(**{key: plan.to_dict()[key] for key in ("n", "interval", "overlap", "binding", "by_criterion")})
report.headline(
    {"Enrol": plan.n, "With both sides": plan.overlap, "For power alone": plan.by_criterion["power"]}
)
report.finish()
