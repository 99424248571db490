# Apply a saved model to a new cohort: do its modes replicate, and what are each participant's scores?
notebook: replication
title: Do the men's modes of diet and blood metals hold in women?

# Your model: the model.npz that a cohort report writes with `save_model: true`.
# Without it, this example uses a model fitted to the men of NHANES.
# model: reports/cohort/model.npz

# The new cohort. For your own files, replace `example` by `id`, and give each part a `file`.
# It must share no participant with the model's own sample.
example: nhanes
filters: [{column: sex, keep: Female}]

# Blocks, their columns and the confounds must have the names that they had in fitting. The model brings
# its own transforms. A block may be left out; with one side alone you get its scores and no correlation.
blocks:
  diet: {preset: nhanes-diet}
  metals: {preset: nhanes-metals}
confounds: {terms: [age, ethnicity, income]}
# sites: centre                   # this cohort's own sites, which need not be the model's
# weights: {column: weight}

scores: false                     # true writes each participant's ID and scores
