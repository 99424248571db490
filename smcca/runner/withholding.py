"""Settings as they may leave a secure environment, and the way back from them to the study."""

import re
from pathlib import Path
from typing import Any

from smcca.errors import DataError
from smcca.settings.files import read_params

WITHHELD = "(withheld)"

# The places of settings whose values may pick out a few people. The cohort's ledger describes them safely.
_PRIVATE = re.compile(r"\.filters\.\d+\.(keep|drop|min|max)|(?!\.blocks\.levels$).*\.levels")


def withheld(value: Any, place: str = "") -> Any:
    """A copy of nested settings, without the values that may identify someone."""
    if _PRIVATE.fullmatch(place) and value not in (None, [], {}):
        return WITHHELD
    if isinstance(value, dict):
        return {key: withheld(item, f"{place}.{key}") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [withheld(item, f"{place}.{i}") for i, item in enumerate(value)]
    return value


def restored(values: dict[str, Any], params_file: str) -> tuple[dict[str, Any], Path]:
    """An executed notebook's settings in full, and the folder that their paths start from.

    `params_file` is looked for from the working folder and each one above it.
    """
    candidates = (folder / params_file for folder in [Path.cwd(), *Path.cwd().parents])
    source = next((path for path in candidates if path.is_file()), None)

    def restore(value: Any, original: Any, place: str) -> Any:
        if isinstance(value, dict):
            inner = original if isinstance(original, dict) else {}
            return {key: restore(item, inner.get(key), f"{place}.{key}") for key, item in value.items()}
        if isinstance(value, list):
            items = dict(enumerate(original if isinstance(original, list) else [original]))
            return [restore(item, items.get(i), f"{place}.{i}") for i, item in enumerate(value)]
        if value == WITHHELD and original is None:
            raise DataError(
                f"{place[1:]} was withheld from this notebook, and cannot be read from {params_file}. Run it "
                "from the folder where the report was made, or give the value in its parameters cell."
            )
        return original if value == WITHHELD else value

    return restore(values, source and read_params(source), ""), source.parent if source else Path.cwd()
