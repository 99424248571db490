# %% [markdown]
# # Which way of handling gaps loses least?
#
# Some participants skip a whole sub-study, and those who take part skip single measurements. This report
# draws cohorts whose truth is known, removes data in both ways, and asks how much of the out-of-sample
# correlation each method keeps. It follows the simulation study of Radosavljević, Smith and Nichols (2025).

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of everything below
n = 1500
px = 10
py = 10
p_sm = [0.4]
p_um = [0.01, 0.15]
sigma_u = [0.5]
n_components = 3
methods = ["shrunk-em", "softimpute+em", "mean", "softimpute:complete-blocks", "pairwise"]
n_repeats = 3
seed = 0

# %%
import pandas as pd

import smcca
from smcca.analysis.planning import findings
from smcca.models.svd import svd_modes
from smcca.plot import simulation as figures
from smcca.runner.report import Report
from smcca.runner.schemas.simulation import Settings
from smcca.simulation.comparison import simulated_repeat

report = Report(Settings, globals())
settings = report.settings
report.mark_synthetic()

# %% [markdown]
# ## The cohorts
#
# Each of the two sub-studies, X and Y, is
#
# $$\sigma_u Z W^\top + U V^\top + 0.7 E + B \Gamma,$$
#
# with 10 factors $Z$ that both share, 20 factors $U$ of its own, noise $E$ and 10 confounds $B$. Only $Z$
# links X to Y once the confounds are removed, and `sigma_u` sets how strongly. A share `p_sm` of participants
# is absent from X, and one and a half times that from Y; the confounds predict who, with an AUC of 0.8. Of
# the remaining cells a share `p_um` is missing at random. The paper's supplement, which gives its generator,
# was not available: this is our reading of its main text, so the numbers here are not the paper's.

# %%
true_r = {}
for strength in settings.sigma_u:
    cohort = simulated_repeat(settings.seed, 0, n=2, px=settings.px, py=settings.py, sigma_u=strength)
    r = svd_modes(cohort.covariance.to_numpy(), settings.px, settings.n_components)[1]
    true_r[f"{strength:g}"] = {"first mode": r[0], "mean": r.mean(), f"mode {len(r)}": r[-1]}
report.table(
    "true_correlations",
    pd.DataFrame(true_r).T.rename_axis("sigma_u"),
    f"True canonical correlations in the first repeat, with {settings.px} + {settings.py} variables.",
)

# %% [markdown]
# ## The methods
#
# | Method | Scattered cells | Absent blocks |
# |:--|:--|:--|
# | `shrunk-em`, the default | EM | EM, with a prior that steadies the weights |
# | `exact-em` | EM | EM: maximum likelihood |
# | `mean+em`, `softimpute+em`, `mice+em` | imputed within the block | EM: the paper's proposal |
# | `mean`, `softimpute`, `mice` | imputed | imputed |
# | `pairwise` | left out pair by pair | the same |
# | any of them with `:complete-blocks` | as above | the participant is dropped |
#
# Every method sees the same cohorts. Its weights $a_k$ and $b_k$ for mode $k$ are scored on the true
# covariance $\Sigma$, which is the same as testing them on endless new participants:
#
# $$r_k = \frac{a_k^\top \Sigma_{xy} b_k}{\sqrt{a_k^\top \Sigma_{xx} a_k \; b_k^\top \Sigma_{yy} b_k}}.$$
#
# The **relative score** is the mean of $r_k$ over modes, divided by that of CCA on the same participants with
# nothing missing. At 1, the gaps have cost nothing.

# %%
study = smcca.compare_on_simulations(
    settings.p_sm,
    settings.p_um,
    settings.sigma_u,
    n=settings.n,
    px=settings.px,
    py=settings.py,
    methods={name: settings.missing_options.get(name) for name in settings.methods},
    model=smcca.CCA(settings.n_components),
    n_repeats=settings.n_repeats,
    max_repeats=settings.max_repeats,
    random_state=settings.seed,
    sweep=report.sweep,
)
for problem in study.problems():
    report.notice(problem)

# %% [markdown]
# ## How much each method keeps
#
# This is the paper's Table 3, with this package's two methods added.

# %%
scores = study.table()
fewer = "".join(f" {name} has only the first {count}." for name, count in settings.max_repeats.items())
caption = f"Median relative score over {settings.n_repeats} cohorts of {settings.n:,} participants.{fewer}"
report.figure("scores", figures.score_grid(scores), f"{caption} The best of each row is in bold.")
digits = dict.fromkeys(study.settings, "g") | dict.fromkeys(study.methods, 3)
report.table("scores", scores, caption, digits=digits, folded=True)
report.answer(findings.ranking_sentence(study), lead="Which method?")

# %% [markdown]
# ## Are the differences real?
#
# Cohorts differ more than methods do, so methods are compared cohort by cohort. In each setting the first
# method meets whichever other did best there. Picking that rival after the fact favours the rival.

# %%
reference, leads = study.methods[0], findings.lead_over_best(study)
if len(leads):
    caption = f"Mean lead of {reference} over the best other method, with its 95% interval from repeats."
    report.figure("lead", figures.lead_intervals(reference, leads), caption)
report.save_table("differences", study.summary().drop(columns="seconds"))
report.answer(findings.lead_sentence(study), lead="By how much?")

# %% [markdown]
# ## Error in the covariance
#
# Good weights and a good covariance are different goals. Filling a gap with one best guess understates
# variances and covariances, which may hardly turn the weights and yet bias the correlation that is reported.
# Between X and Y, where the true covariances are small, that pull toward zero can even lower the error.

# %%
caption = "Error of the reported covariance on the correlation scale, averaged over the other settings."
report.figure("covariance_error", figures.covariance_errors(study), caption)

# %% [markdown]
# ## Time
#
# This is the paper's Figure 5. For 50,000 participants and 200 + 200 variables, its authors' R code took
# about 2 hours for `mice`, 40 minutes for `mice+em` and under a minute for the other two proposals.

# %%
setting, draws = findings.middle_setting(study)
if draws["seconds"].notna().any():
    caption = f"Median processor time of a whole fit, at {findings.setting_text(setting)}."
    report.figure("time", figures.times(draws), caption)
report.save_table("draws", study.draws)

# %% [markdown]
# ## The paper's conclusions
#
# Each conclusion about accuracy that the methods run here can test is set against the paired repeats.

# %%
claims = findings.paper_claims(study)
if len(claims):
    report.table("claims", claims, "The conclusions of Radosavljević et al. (2025), under this generator.")
    held = f"{claims['Holds'].sum()} of the {len(claims)} conclusions tested hold under this generator."
    report.answer(held, lead="Does the paper hold?")
else:
    report.say("None of them concerns the methods that were run.")

# %%
means = findings.shared_means(study).mean().dropna()
report.record(scores=scores.reset_index().to_dict("records"), mean_scores=means.to_dict())
report.headline({f"Relative score, {name}": score for name, score in means.head(3).items()})
report.finish()
