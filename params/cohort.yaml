# A template for your own files: link two sets of sub-studies, one table each
#
# Edit the lines below, then run:  smcca report cohort.yaml
# Paths are relative to this file. To see a finished report first, run:  smcca report nhanes
notebook: cohort
title: Seafood and serum fatty acids

# The column that identifies a participant in every file. Rows are joined on it, in any order.
id: SEQN

# One block for each sub-study: CSV, TSV, Parquet, Excel, SAS, Stata or SPSS.
# Someone who did not take part may have an empty row, or none.
blocks:
  seafood:
    file: seafood.csv             # with no `columns`, every column but the ID
  fatty_acids:
    file: fatty_acids.csv
    columns: ["LBX*"]             # names or patterns; `exclude` works the same way
    missing_codes: [-999]         # values that mean missing, besides blanks and NA
    label: Serum fatty acids      # its name in the report

# The two sides. Each may have several blocks.
x: [seafood]
y: [fatty_acids]

# What to adjust for. Include whatever decides who took part, such as age or site.
# Text columns are categories. Remove these lines to adjust for nothing.
confounds:
  file: confounds.csv
  terms: [age, sex, bmi, smoking]
  adjust: auto                    # also their curves and products, where they matter; or as-given

# Skewed variables, and those with gross outliers, are made rank-normal. Or: none, rank-normal.
transform: auto

# Related participants make p-values too small unless you say who they are.
# groups: {file: families.csv, column: family}

# To adjust for sites, and hold out one at a time.
# sites: {file: confounds.csv, column: site}

# For a survey: its weights and strata. Give its sampling units as `groups`.
# weights: {file: design.csv, column: weight}
# strata: {file: design.csv, column: stratum}

# To relate the modes to variables outside the model, and to ask whether the link differs between groups.
# outcomes: {file: outcomes.csv}
# compare: [{file: confounds.csv, column: sex}]

# To study some participants only.
# filters: [{file: confounds.csv, column: age, min: 40}]

# Readable names for figures: a table with the columns `variable` and `label`.
# labels: labels.csv

method: cca                       # or pls, sparse-cca, multiset
missing: shrunk-em                # how gaps are handled
n_components: 3                   # at most the number of variables on the smaller side
seed: 0
