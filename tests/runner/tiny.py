# %% [markdown]
# # A tiny report
#
# It draws $n$ numbers and reports their mean,
# $$\bar{x} = \frac{1}{n} \sum_{i=1}^n x_i.$$

# %% tags=["parameters"]
params = None
seed = 7

# %%
import warnings

import numpy as np
import pandas as pd

from smcca.plot.theme import label, panels
from smcca.runner.report import Report
from smcca.runner.settings import BaseSettings

report = Report(BaseSettings, globals())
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
figure, axes = panels(height=2)
for name, value in draws["value"].items():
    axes.plot([10, 100], [0, value], label=label(name))
axes.set_xscale("log")
axes.legend()
report.figure("draws", figure, "The draws again.", alt="Four lines from one point.")
warnings.warn("Four draws are few.", stacklevel=1)

# %% [markdown]
# ## Mean

# %%
mean = draws["value"].mean()
report.answer(f"The mean of {names[0]} and the rest is {mean:.2f}.", lead="How large?")
report.record(mean=mean)
report.headline({"Mean": mean})
report.finish()
