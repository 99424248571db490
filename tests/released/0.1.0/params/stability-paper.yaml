# The simulations of Helmer et al. (2020) on the paper's full grid; a killed run resumes
notebook: stability
title: How stable are CCA and PLS? The full grid

variables: [2, 4, 8, 16, 32, 64, 128]
r: [0.1, 0.3, 0.5, 0.7, 0.9]
per_variable: [2, 5, 12, 30, 80, 200, 600, 2000, 8000]
n_draws: 2500                      # the paper draws 100 studies from each of 25 populations
effort: 0.25
pls_decay: -1
pls_decay_repeats: 2

example_variables: 100
example_r: 0.3
supplement: {variables: 16, n_draws: 100}
seed: 0
