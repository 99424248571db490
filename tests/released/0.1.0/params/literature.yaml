# Appraise published CCAs: which true correlations and weight errors fit what they report
notebook: literature

# Without `file`, the 100 brain-behaviour CCAs compiled by Helmer et al. (2020).
# Your own table needs the columns n, px, py and r, and may have a column named study.
# file: my-review.csv

error: 0.1             # the largest weight error that counts as stable
seed: 0
