# The ukbiobank notebook on real data: every pair of four NHANES 2017-2018 sub-studies
notebook: ukbiobank
title: Four sub-studies of NHANES 2017–2018

example: nhanes
blocks:
  diet: {preset: nhanes-diet}
  depression: {preset: nhanes-depression}
  body_fat: {preset: nhanes-body-fat}                  # scanned only up to the age of 59
  metals: {preset: nhanes-metals}
confounds: {terms: [age, sex, ethnicity, income, smoked]}

n_splits: 10
seed: 0
