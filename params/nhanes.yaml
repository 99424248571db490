# Diet and physical activity against body fat, blood pressure and blood chemistry, in real NHANES data
notebook: cohort
title: Diet, activity and the body in NHANES 2017–2018

# Shipped with smcca: the examined adults of the US National Health and Nutrition Examination Survey.
# For your own files, start from `smcca init cohort`.
example: nhanes

# One block for each sub-study. A participant may lack any of them.
blocks:
  diet: {preset: nhanes-diet}
  activity: {preset: nhanes-activity}
  body_fat: {preset: nhanes-body-fat}    # scanned only up to the age of 59
  blood_pressure: {preset: nhanes-blood-pressure}
  lipids: {preset: nhanes-lipids}
  metals: {preset: nhanes-metals}
x: [diet, activity]
y: [body_fat, blood_pressure, lipids, metals]

# Removed from every variable first. Age decides who was scanned, so it must be here.
# Curves and products of these are added where they matter.
confounds: {terms: [age, sex, ethnicity, income]}

method: cca
missing: shrunk-em
n_components: 3
seed: 0
