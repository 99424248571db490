"""How the few numba kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit, types

F = TypeVar("F", bound=Callable[..., Any])

# One signature for arrays of any layout, writable or not, so that each kernel compiles once.
FLOATS = types.Array(types.float64, 2, "A", readonly=True)
BOOLS = types.Array(types.boolean, 2, "A", readonly=True)
INTS = types.Array(types.intp, 1, "A", readonly=True)


def kernel(signature: Any = None, **options: Any) -> Callable[[F], F]:
    """Compile without the GIL, so that threads share the work, and keep the code for the next process."""

    def decorate(function: F) -> F:
        try:
            return cast(F, njit(signature, cache=True, nogil=True, **options)(function))
        except RuntimeError:  # a read-only container has no folder for the cache, so each process compiles
            return cast(F, njit(signature, nogil=True, **options)(function))

    return decorate
