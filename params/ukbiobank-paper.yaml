# The size of Radosavljević et al. (2025), on a SYNTHETIC export: 46,471 participants and four whole sub-studies
notebook: ukbiobank
title: Four UK Biobank sub-studies at the paper's size, on synthetic data

example: synthetic-ukbiobank
synthetic_participants: 46471
blocks:
  dmri: {preset: ukb-dmri}
  food: {preset: ukb-food-preferences}
  nmr: {preset: ukb-nmr}
  refractometry: {preset: ukb-refractometry}

# As in the paper: no transform, and the confounds as listed.
transform: none
confounds: {preset: ukb, adjust: as-given}

# All but the MICE methods, which are by far the slowest. The paper has 100 splits.
methods: [shrunk-em, exact-em, mean+em, softimpute+em, mean, softimpute, pairwise,
          "mean:complete-blocks", "softimpute:complete-blocks", "pairwise:complete-blocks"]
n_splits: 10
seed: 0
