notebook: cohort
id: id
blocks: {first: {file: first.csv}, second: {file: second.csv}}
n_components: 2
n_resamples: 19
n_bootstrap: 20
