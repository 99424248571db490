"""How the few numba kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def kernel(signature: Any = None, **options: Any) -> Callable[[F], F]:
    """Compile without the GIL, so that threads share the work, and keep the code for the next process."""

    def decorate(function: F) -> F:
        try:
            return cast(F, njit(signature, cache=True, nogil=True, **options)(function))
        except RuntimeError:  # a read-only container has no folder for the cache, so each process compiles
            return cast(F, njit(signature, nogil=True, **options)(function))

    return decorate
