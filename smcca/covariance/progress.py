"""Progress of a fit, on standard error, shown only once it has run for a while."""

from tqdm import tqdm

_QUIET_SECONDS = 5


def progress_bar(method: str, unit: str, total: int | None = None) -> tqdm:
    return tqdm(desc=method, total=total, unit=unit, delay=_QUIET_SECONDS, mininterval=1, leave=False)
