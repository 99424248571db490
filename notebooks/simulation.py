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
# # Which way of handling gaps loses least?
#
# Some participants skip a whole sub-study, and those who take part skip single measurements. This report
# draws cohorts whose truth is known, removes data in both ways, and asks how much of the out-of-sample
# correlation each method keeps. It follows the simulation study of Radosavljević, Smith and Nichols (2025).

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of the lines below
n = 1500  # participants in each synthetic cohort
px = 10  # variables in X
py = 10  # and in Y
p_sm = [0.4]  # shares absent from X; one and a half times as many are absent from Y
p_um = [0.01, 0.15]  # shares of the remaining cells that are missing
sigma_u = [0.5]  # strengths of the link
n_components = 3  # modes that the score is averaged over
methods = ["shrunk-em", "softimpute+em", "mean", "pairwise"]  # the others are compared with the first
n_repeats = 3  # cohorts for each setting
seed = 0  # fixes the cohorts

# %%
import pandas as pd

import smcca

report = smcca.Report("simulation")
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
    population = smcca.simulation.simulated_repeat(
        settings.seed, 0, n=2, px=settings.px, py=settings.py, sigma_u=strength
    )
    true = population.canonical_correlations(settings.n_components)
    true_r[f"{strength:g}"] = {"first mode": true[0], "mean": true.mean(), "last mode": true[-1]}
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

# %% [markdown]
# ## How much each method keeps
#
# The table is the paper's Table 3, with this package's methods added.

# %%
report.figure(
    "scores",
    smcca.plot.comparison(study),
    f"Each dot is a method's median relative score in one setting, with {settings.n:,} participants.",
)
report.show(study)

# %% [markdown]
# ## Are the differences real?
#
# Cohorts differ more than methods do, so methods are compared cohort by cohort. In each setting the first
# method meets whichever other did best there. Picking that rival after the fact favours the rival.

# %%
report.save_table("differences", study.summary().drop(columns="seconds"))
report.figure(
    "lead",
    smcca.plot.leads(study),
    "The mean lead in relative score, with its 95% interval from repeats. On the left are the shares absent "
    "from X and of cells missing, and sigma_u. On the right is the rival; cb is complete blocks.",
)

# %% [markdown]
# ## Error in the covariance
#
# Good weights and a good covariance are different goals. Filling a gap with one best guess understates
# variances and covariances, which may hardly turn the weights and yet bias the correlation that is reported.
# Between X and Y, where the true covariances are small, that pull toward zero can even lower the error.

# %%
caption = "Root mean square error on the correlation scale, in each setting."
report.figure("covariance_error", smcca.plot.comparison(study, "covariance_error"), caption)
report.figure("cross_error", smcca.plot.comparison(study, "cross_error"), "The same between X and Y alone.")

# %% [markdown]
# ## Time
#
# This is the paper's Figure 5. For 50,000 participants and 200 + 200 variables, its authors' R code took
# about 2 hours for `mice`, 40 minutes for `mice+em` and under a minute for the other two proposals.

# %%
report.save_table("draws", study.draws)
report.figure(
    "time", smcca.plot.comparison(study, "seconds"), "Processor time of a whole fit, in each setting."
)

# %% [markdown]
# ## The paper's conclusions
#
# Each conclusion about accuracy that the methods run here can test is set against the paired repeats.

# %%
report.show(smcca.simulation.paper_claims(study))

means = study.paired_means().mean().dropna()
report.record(scores=study.table().reset_index().to_dict("records"), mean_scores=means.to_dict())
report.headline({f"Relative score, {name}": score for name, score in means.head(3).items()})
report.finish()
