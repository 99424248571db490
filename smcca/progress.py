"""Progress of a fit, on standard error, shown only once it has run for a while."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_QUIET_SECONDS = 5
_hidden = ContextVar("hidden", default=False)


def progress_bar(method: str, unit: str, total: int | None = None) -> tqdm:
    return tqdm(
        desc=method,
        total=total,
        unit=unit,
        delay=_QUIET_SECONDS,
        mininterval=1,
        leave=False,
        disable=_hidden.get(),
    )


@contextmanager
def no_progress() -> Iterator[None]:
    """For fits within a larger job, whose own bar theirs would overwrite."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)
