from smcca.compiled import kernel


def test_a_kernel_runs_where_its_code_cannot_be_cached():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # no source file, so numba finds no folder for a cache
    assert kernel()(namespace["double"])(21) == 42
