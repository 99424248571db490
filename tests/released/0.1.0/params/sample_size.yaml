# How many participants to enrol for a CCA or PLS, found by simulating your design
notebook: sample_size

px: 50                 # variables, or principal components kept, in X
py: 30                 # and in Y
r: 0.3                 # the true correlation to plan for; published in-sample values are inflated
method: cca            # or pls
decay: [-1, -1]        # how each side's variances fall with rank: 0 is flat; see smcca.estimate_decay

p_sm: [0.2, 0.3]       # the shares of participants who will lack all of X, and all of Y
p_um: 0                # the share of the remaining cells that will be missing

power: 0.9
error: 0.1
# criterion: [power, association]    # require only these; by default all but cross_loading

n: 5000                # optional: how many you can enrol, to see what that supports
other_r: [0.1, 0.2, 0.4, 0.5, 0.7]
seed: 0
