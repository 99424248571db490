# Urine metals and urine caffeine, which NHANES measures in disjoint thirds, against blood biochemistry
notebook: cohort
title: Urine metals, urine caffeine and blood biochemistry in NHANES 2011–2012

id: SEQN
labels: ../../../shared/data/nhanes-2011/labels.csv
blocks:
  metals: {file: ../../../shared/data/nhanes-2011/urine_metals.csv, label: Urine metals}
  caffeine: {file: ../../../shared/data/nhanes-2011/urine_caffeine.csv, label: Urine caffeine}
  biochemistry: {file: ../../../shared/data/nhanes-2011/biochemistry.csv, label: Biochemistry}
x: [metals, caffeine]
y: [biochemistry]

confounds: {file: ../../../shared/data/nhanes-2011/confounds.csv, terms: [age, sex, white, bmi, smoking]}
levels: {white: {0: other, 1: non-Hispanic white}}

# The survey's design, with the examination weights. Its sampling units are numbered within each stratum.
weights: {file: ../../../shared/data/nhanes-2011/design.csv, column: WTMEC2YR}
strata: {file: ../../../shared/data/nhanes-2011/design.csv, column: SDMVSTRA}
groups: {file: ../../../shared/data/nhanes-2011/design.csv, column: SDMVPSU}

# The nine items of the PHQ-9, in which 7 is "refused" and 9 "don't know".
outcomes: {file: ../../../shared/data/nhanes-2011/depression_raw.csv, missing_codes: [7, 9]}
compare: [{file: ../../../shared/data/nhanes-2011/confounds.csv, column: sex}]
