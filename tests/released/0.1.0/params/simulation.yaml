# Which way of handling gaps loses least? 13 methods in 27 settings, on small synthetic cohorts.
notebook: simulation

n: 4000
px: 40
py: 40

# Every combination of these three is a setting.
p_sm: [0.1, 0.2, 0.4]        # absent from X; 1.5 times as many are absent from Y
p_um: [0.01, 0.05, 0.15]     # of the remaining cells, missing at random
sigma_u: [0.08, 0.12, 0.2]   # strength of the link; above the paper's, to make up for the smaller cohort

n_components: 10
n_repeats: 3
seed: 0

# All 13 methods run unless you list some. The others are compared with the first.
# methods: [shrunk-em, softimpute+em, "softimpute:complete-blocks", mice]
# missing_options: {mice: {n_imputations: 20}}
# max_repeats: {mice: 1}
