"""Threads inside one fit.

Rows are cut into chunks that fit in cache, and each chunk is handled by one thread with single-threaded
BLAS. The number of threads is the BLAS limit on entry, so OMP_NUM_THREADS and threadpoolctl govern it.
Results are combined in a fixed order, so they do not depend on that number.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

MANY_VARIABLES = 1_000
_CELLS_PER_CHUNK = 800_000
_state = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def own_threads() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number of threads that `thread_map` may use instead.

    BLAS threads spin for a while after each call, which starves other threads. So wrap a whole
    computation in this, not only its parallel parts. It nests.
    """
    if getattr(_state, "threads", 0):
        yield _state.threads
        return
    # threadpoolctl does not see Apple's Accelerate.
    counts = [pool.num_threads for pool in _blas().lib_controllers]
    _state.threads = max(counts) if counts else int(os.environ.get("OMP_NUM_THREADS") or cpu_count())
    try:
        with _blas().limit(limits=1):
            yield _state.threads
    finally:
        _state.threads = 0


def thread_map(
    function: Callable[[T], R], items: Iterable[T], parallel: bool = True, extra: int = 0
) -> Iterator[R]:
    """Yield `function(item)` in order, with few items and results held. Nested calls get spare threads."""
    with own_threads() as threads:
        count = min(len(items), threads + extra) if isinstance(items, Sized) else threads
        if count < 2 or not parallel:
            yield from map(function, items)
            return
        spare = _state, "threads", max(threads // count, 1)
        with ThreadPoolExecutor(count, initializer=setattr, initargs=spare) as pool:
            pending: deque[Future[R]] = deque()
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > threads + 1:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


def task_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`thread_map` for a few long tasks. Rather than leave a last one to run alone, one more runs at once."""
    items = list(items)
    with own_threads() as threads:
        yield from thread_map(function, items, extra=int(len(items) % threads == 1))


def row_chunks(n_rows: int, n_columns: int) -> list[slice]:
    """Cut rows into chunks of near-equal size that are each worth a thread."""
    return even_slices(n_rows, max(_CELLS_PER_CHUNK // max(n_columns, 1), min(2 * n_columns, 1_500)))


def cell_chunks(n_rows: int, n_columns: int) -> list[slice]:
    """The same for work that forms no cross-products, so that wide tables are cut too."""
    return even_slices(n_rows, max(_CELLS_PER_CHUNK // max(n_columns, 1), 128))


def even_slices(n_rows: int, most: int) -> list[slice]:
    """The fewest slices of near-equal size, each of at most `most` rows, that cover them all."""
    count = -(-n_rows // most)
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


def threads_for(n_variables: int) -> AbstractContextManager[object]:
    """`own_threads` where matrices are small; with many variables, BLAS makes better use of the cores."""
    return own_threads() if n_variables < MANY_VARIABLES else nullcontext()
