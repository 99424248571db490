# The file to edit for your own UK Biobank export
notebook: ukbiobank
title: Four UK Biobank sub-studies

# From ukbconv, FUNPACK, ukbtools, Stata or the Research Analysis Platform. Paths start from this file's folder.
# A block or the confounds may name a `file` of their own.
file: ukb_export.csv

# The latest list of those who withdrew: one ID a line.
withdrawn: withdrawn.csv

# The imaging cohort: those with an age at the imaging visit.
filters:
  - {column: 21003-2.0}

# Any two or more sub-studies. Skewed variables are made rank-normal; `transform: none` leaves them as they are.
blocks:
  dmri: {preset: ukb-dmri}
  food: {preset: ukb-food-preferences}
  nmr: {preset: ukb-nmr}
  refractometry: {preset: ukb-refractometry}
  # pressure: {fields: [4079, 4080], instance: 2, array: mean, label: Blood pressure}

# Sex, age, ethnic background, income, Townsend index, BMI, alcohol, smoking, home coordinates, and age and sex terms.
confounds:
  preset: ukb
  instance: 2
  # terms: [centre]
  # names: {centre: 54-2.0}

# Those who lack a confound are left out, and the report counts them. Many decline to give their income.
# `keep` makes such a value a gap in the likelihood, which assumes that it is missing at random. Only shrunk-em
# and exact-em can do that: the other methods still drop those rows, so they are compared on fewer people.
missing_confounds: drop

# groups: {file: families.csv, column: family}
# screen: {max_missing: 0.5, max_same: 0.9, max_correlation: 0.98}
# n_pcs: 100

# Add mice+em, mice and "mice:complete-blocks" for the paper's whole table; they are by far the slowest.
methods: [shrunk-em, exact-em, mean+em, softimpute+em, mean, softimpute, pairwise,
          "mean:complete-blocks", "softimpute:complete-blocks", "pairwise:complete-blocks"]
n_splits: 10
seed: 0
