# The simulations of Helmer et al. (2020) on the stability of CCA and PLS, on a reduced grid
notebook: stability

variables: [2, 4, 8, 16, 32]       # on each side
r: [0.1, 0.3, 0.5, 0.7, 0.9]       # true correlations
per_variable: [2, 5, 12, 30, 80, 200, 600, 2000]
n_draws: 200                       # simulated studies for each point of a curve
effort: 0.05                       # the share of the calculator's draws spent on each required size
pls_decay: -1                      # on each side; CCA's data are white

example_variables: 100
example_r: 0.3
supplement: {variables: 8, n_draws: 40}
seed: 0
