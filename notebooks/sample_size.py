# %% [markdown]
# # How many participants does this study need?
#
# CCA and PLS choose weights to make an association as strong as they can. With too few participants they
# overstate it, and the weights follow noise. This report simulates your design at many sizes, in
# populations where the truth is known, and finds the size at which the results can be trusted.

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of everything below
px = 8
py = 6
r = 0.4
method = "cca"
decay = [0, 0]
p_sm = [0, 0]
p_um = 0
power = 0.9
error = 0.1
n = 250
other_r = [0.2, 0.6]
seed = 0

# %%
import smcca
from smcca.analysis.planning import sentences
from smcca.planning.experiments import sweep_curves
from smcca.plot import planning as figures
from smcca.runner.report import Report
from smcca.runner.schemas.sample_size import Settings

report = Report(Settings, globals())
settings = report.settings
study = settings.model_dump(include={"px", "py", "method", "decay", "power", "error", "criterion"})
study["random_state"] = settings.seed
gaps = settings.model_dump(include={"p_sm", "p_um"})

# %% [markdown]
# ## The criteria
#
# Each simulated study is compared with the population that it came from (Helmer et al. 2020). With true
# weights $w$ and estimated weights $\hat w$, and taking the worse of the two sides:
#
# | Criterion | What is averaged over studies |
# |---|---|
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
report.answer(sentences.how_many(plan), lead="How many?")
report.answer(sentences.what_decides(plan), lead="Why so many?")
if plan.design.has_gaps:
    complete = smcca.sample_size(r=settings.r, **study)
    report.answer(sentences.what_gaps_cost(plan, complete), lead="What do the gaps cost?")
report.table(
    "criteria",
    figures.criteria_table(plan),
    "Participants to enrol for each criterion. Low to high is the 95% Monte Carlo interval.",
    digits={"target": "g"},
)

# %% [markdown]
# ## What a smaller or a larger study would give
#
# Errors fall roughly as $1/n$ once the mode can be detected, so halving an error takes twice the
# participants.

# %%
curves = sweep_curves(report.sweep, plan.design, figures.curve_sizes(plan), settings.seed)
report.save_table("curves", curves)
report.figure(
    "curves",
    figures.curves_figure(curves, plan),
    "Each criterion against the number enrolled. The dashed line is its target, the dot is where it is met, "
    "and the dotted line is the size to enrol. Orange decides; grey is not required.",
)

# %% [markdown]
# ## If the true correlation differs
#
# The true correlation is a guess, and the size grows roughly as $1/r^2$. A published in-sample
# correlation is a poor guess, as it is inflated: use a held-out one, or `smcca.appraise`.

# %%
if settings.n:
    weakest = smcca.weakest_correlation(n=settings.n, **study, **gaps)
    report.answer(sentences.what_n_supports(weakest), lead=f"And with {settings.n:,} participants?")
    report.record(weakest_correlation={"r": weakest.r, "by_criterion": weakest.by_criterion})
sizes = figures.by_correlation(report.sweep, plan, settings.other_r, settings.seed)
report.figure(
    "by-correlation",
    figures.correlation_figure(sizes, plan, settings.n),
    "Participants to enrol against the true correlation.",
)
report.table(
    "by-correlation",
    sizes,
    "The same in numbers; other correlations use fewer draws. The last two columns are the fitted lines of "
    "Helmer et al.'s calculator, for 90% power and 10% error, divided by the share who have both sides. "
    "They know nothing of missing cells or of unequal sides.",
    digits=dict.fromkeys(sizes.columns, 0) | {"true r": "g"},
)

# %% [markdown]
# ## A paragraph for a grant

# %%
report.say(sentences.for_a_grant(plan))

# %% [markdown]
# ## Assumptions
#
# - The data are Gaussian, the participants are unrelated, and there is one true mode. Add one participant for
#   each confound column. Further modes of similar strength need more.
# - Blocks and cells are missing completely at random, and the analysis uses the default, `shrunk-em`.
# - The simulated variables are each side's principal components, so a missing cell cannot be predicted from
#   its neighbours. With correlated variables, a mode that follows the leading components loses less.
# - For PLS and for decaying variances the need depends on the true weights. Errors are means over many.

# %%
report.record(**{key: plan.to_dict()[key] for key in ("n", "interval", "overlap", "binding", "by_criterion")})
report.headline(
    {"Enrol": plan.n, "With both sides": plan.overlap, "For power alone": plan.by_criterion["power"]}
)
report.finish()
