# %% [markdown]
# # A tiny report
#
# It draws $n$ numbers and reports their mean,
# $$\bar{x} = \frac{1}{n} \sum_{i=1}^n x_i.$$

# %% tags=["parameters"]
params = None  # a params file, by path or shipped name, to use in place of the lines below
seed = 7  # fixes the draws

# %%
import warnings

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import smcca

report = smcca.Report()  # a shipped notebook gives its name, as in smcca.Report("cohort")
report.mark_synthetic()

# %% [markdown]
# ## Draws
#
# \begin{align*}
# a &= b + c \\
# d + e &= f^2
# \end{align*}

# %%
names = ["<script>alert(1)</script>", "a_$ b_$", "=1+1", "_x"]
draws = pd.DataFrame(
    {"value": np.random.default_rng(report.settings.seed).normal(size=4), "people": [0, 3, 5, 1200]},
    index=pd.Index(names, name="variable"),
)
report.table("draws", draws, "The draws.", counts=["people"])
axes = Figure(figsize=(5, 2)).subplots()
for name, value in draws["value"].items():
    axes.plot([10, 100], [0, value], label=name.replace("$", r"\$").lstrip("_"))
axes.set_xscale("log")
axes.legend()
report.figure("draws", axes, "The draws again.", alt="Four lines from one point.")
warnings.warn("Four draws are few.", stacklevel=1)

# %% [markdown]
# ## Mean

# %%
mean = draws["value"].mean()
report.answer(f"The mean of {names[0]} and the rest is {mean:.2f}.", lead="How large?")
report.record(mean=mean)
report.headline({"Mean": mean})
report.finish()
