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
# # Does a saved model hold in a new cohort?
#
# The model's transforms, adjustments and weights are applied just as they were saved. So in participants
# that it never saw, the correlation of its scores is free of the overfitting that inflates the original one.

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of the lines below
model = None  # the path of a saved model; without one, this example fits the men of NHANES
example = "nhanes"  # shipped data; for your own, give each block a `file`, and name the `id` column
blocks = {"diet": {"preset": "nhanes-diet"}, "metals": {"preset": "nhanes-metals"}}  # named as in fitting
confounds = {"terms": ["age", "ethnicity", "income"]}  # those that the model had, and any others
filters = [{"column": "sex", "keep": "Female"}]  # who is in the new cohort
scores = False  # True writes each participant's ID and scores to the report folder

# %%
import smcca
from smcca import plot

report = smcca.Report("replication")
settings = report.settings

cohort = smcca.load_study(settings)
report.source(cohort.origin)

# %%
if settings.model:
    saved = smcca.load_model(settings.model)
else:
    men = smcca.StudySpec(
        example="nhanes",
        blocks={"diet": {"preset": "nhanes-diet"}, "metals": {"preset": "nhanes-metals"}},
        confounds={"terms": ["age", "ethnicity", "income"]},
        filters=[{"column": "sex", "keep": "Male"}],
    )
    saved = smcca.analyse(smcca.load_study(men)).model
    report.say("No saved model was given, so one was fitted to the men of NHANES.")

# %% [markdown]
# ## Do the scores correlate?
#
# The saved weights $a$ and $b$ give the scores $u = a^\top x$ and $v = b^\top y$. These are adjusted again
# for this cohort's confounds and sites, whose effects may differ, and then correlated.

# %%
replication = smcca.replicate(saved, cohort)
report.show(replication)

# %%
if len(replication.table):
    report.figure("correlations", plot.replication(replication), "Each mode, here and where it was fitted.")
    caption = "Scores for mode 1. So that no one is shown, cells of under 5 people are left out."
    report.figure("scores-1", plot.scores(replication, mode=1, binned=True), caption)

# %% [markdown]
# ## Who is scored?
#
# Each side's score needs at least one of that side's blocks. The correlation needs both sides.

# %%
report.figure("participant-flow", plot.flow(replication), "The flow of participants in the new cohort.")
report.table("participant-flow", replication.counts.table(), "The flow of participants.", max_rows=0)

# %% [markdown]
# ## What do the scores measure?
#
# A loading is a variable's correlation with its own side's score. These are from the original cohort.

# %%
report.figure("loadings-1", plot.loadings(replication, mode=1), "The saved loadings of mode 1.")
loadings = replication.loadings.dropna(axis="columns", how="all")
report.table("loadings", loadings, "The saved loadings and weights of every mode.", folded=True)

# %%
if settings.scores:
    report.save_participants("scores", replication.scores())
results = replication.to_dict()
report.record(**results)
report.headline(
    {"Overlap": results["n"]["overlap"]} | ({"Held-out r": results["r"][0]} if results["r"] else {})
)
report.finish()
