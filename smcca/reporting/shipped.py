"""Find the notebooks and params files that come with smcca."""

import difflib
from collections.abc import Iterable
from pathlib import Path

import smcca.reporting


def shipped_folder(name: str) -> Path:
    """The folder `notebooks` or `params`: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def notebook_names() -> list[str]:
    """Each package under `smcca.reporting` that has a `settings` module stands for one notebook."""
    return sorted(
        path.parent.name for root in smcca.reporting.__path__ for path in Path(root).glob("*/settings.py")
    )


def shipped_params() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped_folder("params").glob("*.yaml"))}


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.5) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), list(choices), n=1, cutoff=cutoff)), None)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or all of them if none is near."""
    choices = list(choices)
    match = nearest(word, choices)
    return f"Did you mean {match!r}?" if match else f"Choose from: {', '.join(choices)}."
