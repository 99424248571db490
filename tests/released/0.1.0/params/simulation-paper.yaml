# The full simulation study of Radosavljević et al. (2025): 2,700 cohorts of 50,000. Needs many cores.
# For a first look, add `--set n_repeats=3`. A stopped run resumes, and more repeats reuse the finished ones.
notebook: simulation
title: The simulation study of Radosavljević et al. (2025), at full size

n: 50000
px: 200
py: 200
p_sm: [0.1, 0.2, 0.4]
p_um: [0.01, 0.05, 0.15]
sigma_u: [0.02, 0.03, 0.05]
n_components: 10
n_repeats: 100
seed: 0
