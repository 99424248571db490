"""The calculator's speed."""

from functools import partial

import smcca
from benchmarks.harness import Row, in_g


def _row(name: str, target: float | None, function: str, *arguments: object, **settings: object) -> Row:
    return Row(name, target, "G", lambda: in_g(partial(getattr(smcca, function), *arguments, **settings), 2))


ROWS = [
    _row("sampling_error, 32 + 32, n = 2,048, with power", 0.5, "sampling_error", 32, 32, 0.3, 2048),
    _row("sample_size, CCA, 100 + 100", 5, "sample_size", 100, 100, 0.3),
    _row("sample_size, PLS, 100 + 100, white", 100, "sample_size", 100, 100, 0.3, "pls"),
    _row("sample_size, PLS, 100 + 100, decay -1", 100, "sample_size", 100, 100, 0.3, "pls", (-1, -1)),
    _row("sample_size, CCA, 100 + 100, absent blocks", 100, "sample_size", 100, 100, 0.3, p_sm=(0.2, 0.3)),
    _row(
        "sample_size, PLS, 100 + 100, decay -1, absent blocks",
        100,
        "sample_size",
        *(100, 100, 0.3, "pls", (-1, -1)),
        p_sm=(0.2, 0.3),
    ),
    _row("sample_size, CCA, 100 + 100, 5% of cells", 200, "sample_size", 100, 100, 0.3, p_um=0.05),
    _row(
        "sample_size, PLS, 100 + 100, decay -1, blocks and 15% of cells",
        200,
        "sample_size",
        *(100, 100, 0.3, "pls", (-1, -1)),
        p_sm=(0.2, 0.3),
        p_um=0.15,
    ),
    _row("sample_size, CCA, 1,000 + 1,000", None, "sample_size", 1000, 1000, 0.3),
    _row("appraise, 100 + 100", None, "appraise", 1001, 100, 100, 0.7),
]
