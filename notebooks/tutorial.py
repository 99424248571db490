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
# # From two tables to a figure
#
# Is what people eat linked to the metals in their blood? This notebook answers that from two DataFrames of
# real NHANES data, and ends with a figure for a paper. Run it from the top, then put in your own tables.

# %%
import smcca

nhanes = smcca.load_study("nhanes")  # for your own: pd.read_csv("diet.csv", index_col="id")
diet, metals = nhanes.blocks["diet"], nhanes.blocks["metals"]
confounds = nhanes.confounds[["age", "sex", "income"]]
diet.agg(["count", "mean", "std"]).round(1)

# %% [markdown]
# ## Make a cohort
#
# Each table is a **block**, and blocks are joined on their index. Someone who did not take part may have an
# empty row or none, and single cells may be missing: nobody is dropped for either. Those who lack a
# confound are left out of the analysis, so its overlap can be smaller than the one shown here.

# %%
cohort = smcca.Cohort({"diet": diet, "metals": metals}, confounds=confounds, labels=nhanes.labels)
cohort

# %% [markdown]
# ## Analyse it
#
# A **mode** is a weighted sum of one side's variables that moves with a weighted sum of the other's. Try
# `smcca.PLS(2)` or `smcca.SparseCCA(2)` as the model. With more blocks, list each side's in `x` and `y`.

# %%
analysis = smcca.analyse(cohort, x="diet", y="metals", model=smcca.CCA(2))
analysis

# %% [markdown]
# ## See what the first mode is made of
#
# A **loading** is a variable's correlation with its own side's score.

# %%
analysis.loadings.query("mode == 1").set_index("label")[["side", "loading", "lower", "upper"]].round(2)

# %% [markdown]
# ## Ask whether it differs between groups
#
# `compare` tests whether the link differs. `analysis.associate(outcomes)` likewise relates the modes to a
# table of other variables. Both use scores from fits that left each participant out.

# %%
analysis.compare(confounds["sex"])

# %% [markdown]
# ## Draw it
#
# Each plot returns a matplotlib figure, or draws on the `ax` that you give it.
# `figure.savefig("mode-1.pdf")` saves this one.

# %%
import matplotlib.pyplot as plt

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
smcca.plot.loadings(analysis, mode=1, top=6, ax=left)
smcca.plot.scores(analysis, mode=1, ax=right)
plt.show()

# %% [markdown]
# ## Write it up
#
# This text comes from the record of what was run. For all of the evidence on one page, run
# `smcca report nhanes`, or open the notebook `cohort`.

# %%
analysis.methods()
