# Every pair of four UK Biobank sub-studies, on a SYNTHETIC export with real field names
notebook: ukbiobank
title: Four UK Biobank sub-studies, on synthetic data

# Made-up people: no UK Biobank data is in smcca. For your own export, start from `smcca init ukbiobank-template`.
example: synthetic-ukbiobank
synthetic_participants: 10000

# A few fields of each sub-study, to keep this quick. ukbiobank-paper has them all.
blocks:
  dmri: {preset: ukb-dmri, fields: [25488-25514]}
  food: {preset: ukb-food-preferences, fields: [20600-20603, 20607, 20608, 20611, 20614, 20623, 20631, 20642, 20656,
                                                20669, 20676, 20687, 20706, 20710, 20715, 20718, 20741]}
  nmr: {preset: ukb-nmr, fields: [23405-23407, 23442-23457]}
  refractometry: {preset: ukb-refractometry, fields: [5084-5089, 5116-5119, 5132-5135]}
confounds: {preset: ukb}

n_splits: 5
n_bootstrap: 100
seed: 0
