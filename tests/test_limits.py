"""Input past a limit is refused in a process that has neither the memory nor the time to attempt it."""

import subprocess
import sys

import pytest

_CAPPED = """
import resource
import numpy as np
import pandas as pd
import smcca

def table(n, p):
    return np.broadcast_to(np.arange(p, dtype=float), (n, p))

def scattered_blocks(count, n=20_000):
    rng = np.random.default_rng(0)
    present = rng.random((count, n, 1)) < 0.5
    return dict(zip(map(str, range(count)), np.where(present, rng.standard_normal((count, n, 1)), np.nan)))

rows = np.random.default_rng(0).standard_normal((20_000, 4))
smcca.CCA(1).fit(rows[:, :2], rows[:, 2:])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2])) + 10,) * 2)
for arguments in [
    (table(5_000_001, 100), table(5_000_001, 2)),
    (table(100, 500_000), table(100, 1)),
    (table(2_000, 10_000), table(2_000, 1)),
    (table(1_000_000, 2_000), table(1_000_000, 2)),
    (scattered_blocks(14), rows),
    (rows[:, :2], rows[:, 2:], pd.DataFrame(table(20_000, 501), copy=False)),
]:
    try:
        smcca.CCA(1, missing="mean+em").fit(*arguments)
    except smcca.DataError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The caps are Linux's.")
def test_each_limit_is_refused_under_a_cap_on_memory_and_time():
    run = subprocess.run([sys.executable, "-c", _CAPPED], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    refused = [
        "participants",
        "variables",
        "dimensions",
        "cells",
        "patterns of absent blocks",
        "confound columns",
    ]
    for what, message in zip(refused, run.stdout.splitlines(), strict=True):
        assert f" {what}; the limit is" in message
