# %% [markdown]
# # Does a saved model hold in a new cohort?
#
# The model's transforms, adjustments and weights are applied just as they were saved. So in participants
# that it never saw, the correlation of its scores is free of the overfitting that inflates the original one.

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of everything below
example = "nhanes"
blocks = {"diet": {"preset": "nhanes-diet"}, "metals": {"preset": "nhanes-metals"}}
confounds = {"terms": ["age", "ethnicity", "income"]}
filters = [{"column": "sex", "keep": "Female"}]

# %%
from smcca.analysis.manuscript.flow import flow_figure, participant_flow
from smcca.analysis.manuscript.loadings import loadings_figure, loadings_table
from smcca.analysis.manuscript.methods import model_name
from smcca.analysis.manuscript.sections import introduce, write_scores
from smcca.analysis.transfer import headline, how_large, replicates, results, transfer
from smcca.runner.report import Report
from smcca.runner.schemas.replication import Settings
from smcca.tables import count_text

report = Report(Settings, globals())
found = transfer(report.settings)
saved, study = found.model, found.study
introduce(report, study, saved)
origin = "" if report.settings.model else ", the men of NHANES"
fitted_to = f"{count_text(saved.counts_.analysed)} participants{origin}"
report.say(f"It was fitted to {fitted_to}, by {model_name(saved)}.", lead="Model.")

# %% [markdown]
# ## Who is scored?
#
# Each side's score needs at least one of that side's blocks. The correlation needs both sides.

# %%
flow = participant_flow(study, found.counts, len(saved.solution.sides))
report.figure("participant-flow", flow_figure(flow), "The flow of participants in the new cohort.")
report.save_table("participant-flow", flow.table())

# %% [markdown]
# ## Do the scores correlate?
#
# The saved weights $a$ and $b$ give the scores $u = a^\top x$ and $v = b^\top y$. These are adjusted again
# for this cohort's confounds, whose effects may differ, and then correlated.

# %%
report.answer(replicates(found), lead="Does it replicate?")
if len(found.table):
    report.answer(how_large(found), lead="How large?")
    caption = "Correlations with 95% intervals, not corrected over modes, beside the original in-sample ones."
    report.table("correlations", found.table, caption)
else:
    report.say("Nobody here has every side, so there is no correlation to report.")

# %% [markdown]
# ## What do the scores measure?
#
# A loading is a variable's correlation with its own side's score. These are from the original cohort.

# %%
loadings = loadings_table(study, saved)
report.figure("loadings-1", loadings_figure(loadings, 1), "The saved loadings of mode 1.")
report.table("loadings", loadings, "The saved loadings and weights of every mode.", folded=True)

# %%
if report.settings.scores:
    write_scores(report, saved, found.cohort, report.settings.id)
report.record(**results(found))
report.headline(headline(found))
report.finish()
